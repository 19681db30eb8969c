const live = document.getElementById("live");
let shown = null;

async function refresh() {
  try {
    const reply = await fetch("/dashboard/live");
    if (reply.redirected) return location.assign("/login");
    if (!reply.ok) throw new Error(reply.statusText);
    const html = await reply.text();
    // Replacing unchanged content would drop the keyboard's focus.
    if (html !== shown) live.innerHTML = shown = html;
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  }
  setTimeout(refresh, 1000);
}
refresh();

document.getElementById("upload")?.addEventListener("change", async (event) => {
  const [file] = event.target.files;
  if (file) document.getElementById("study").value = await file.text();
});
