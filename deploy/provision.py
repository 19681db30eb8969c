"""The steps that let docker-compose.yml start unattended. Each may be repeated."""

import datetime
import ipaddress
import os
import secrets
import ssl
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

import httpx
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def write_secret(path, text):
    from covey.files import write_text

    write_text(Path(path), text)


def make_certificates():
    """A private CA's certificate, and the coordinator's with its key. The CA's key is not kept."""
    now, (ca_key, key) = datetime.datetime.now(datetime.UTC), (ec.generate_private_key(ec.SECP256R1()) for _ in "ab")
    issuer, subject = (x509.Name.from_rfc4514_string(f"CN={name}") for name in ("Covey local CA", "coordinator"))

    def issue(name, public_key, *extensions):
        dates = now - datetime.timedelta(hours=1), now + datetime.timedelta(days=825)
        builder = x509.CertificateBuilder(issuer, name, public_key, x509.random_serial_number(), *dates)
        for extension in extensions:
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints | x509.KeyUsage))
        return builder.sign(ca_key, hashes.SHA256()).public_bytes(PEM).decode()

    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    ca_id = x509.SubjectKeyIdentifier.from_public_key(ca_key.public_key())
    names = [x509.DNSName("coordinator"), x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    signed_by = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(ca_id)
    private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()
    return (
        issue(issuer, ca_key.public_key(), x509.BasicConstraints(True, 0), signs_certificates, ca_id),
        issue(subject, key.public_key(), x509.SubjectAlternativeName(names), signed_by) + private,
    )


def make_secrets(for_database, for_coordinator, public, socket_folder):
    if not (url := Path(for_coordinator, "database-url")).exists():  # Written last, so the others are whole.
        password, (ca, own) = secrets.token_hex(24), make_certificates()
        write_secret(Path(for_database, "password"), password)
        write_secret(Path(public, "ca.pem"), ca)
        write_secret(Path(for_coordinator, "tls.pem"), own)
        write_secret(url, f"postgresql://covey:{password}@/covey?host={quote(socket_folder)}")


def invite(folder, *sites):
    for name, arguments in {"analyst": ["token", "analyst"], **{site: ["invite", site] for site in sites}}.items():
        if name == "analyst" or not Path(folder, name, "token").exists():  # A fresh token, since they expire.
            write_secret(Path(folder, name, "token"), subprocess.check_output(["covey-server", *arguments], text=True))


def agreed_fingerprint(home, call, sites):
    """The fingerprint of the keys that the sites tell each other in the folder `call`, once all have done so."""
    from covey_core.privacy.fingerprint import fingerprint_of

    write_secret(Path(call, home.config().name), home.secrets.identity_key)
    while not all(Path(call, site).exists() for site in sites):
        time.sleep(0.5)
    return fingerprint_of({site: Path(call, site).read_text() for site in sites})


def agent(name, invitation, call):
    """Join with synthetic patients and a policy that approves private studies, confirm the roster, and run."""
    from covey.demo.cohort import write_cohort
    from covey.site.config import Policy
    from covey.site.home import Home
    from covey.tables.dataset import Dataset

    home = Home(Path(os.environ["COVEY_SITE_HOME"]))
    if not home.config_path.exists():
        if not (data := home.folder.parent / "patients.csv").exists():
            with tempfile.TemporaryDirectory() as scratch:
                write_cohort(Path(scratch))
                write_secret(data, Path(scratch, f"{name}.csv").read_text())
        datasets = {"default": Dataset(path=data, one_row_per_person=True)}
        settings = datasets, Policy(auto_approve=True), Path(os.environ["COVEY_CA_BUNDLE"])
        home.join(os.environ["COVEY_URL"], Path(invitation).read_text(), *settings)
    if home.config().policy.shared_noise is None:
        fingerprint = agreed_fingerprint(home, call, os.environ["SITES"].split())
        subprocess.run(["covey", "site", "trust", "--roster", fingerprint, "--share-noise"], check=True)
    os.execvp("covey", ["covey", "site", "run"])


def analyst(token, *command):
    os.execvpe(command[0], command, os.environ | {"COVEY_TOKEN": Path(token).read_text().strip()})


def health(url, ca_bundle):
    httpx.get(f"{url}/healthz", verify=ssl.create_default_context(cafile=ca_bundle), trust_env=False).raise_for_status()


if __name__ == "__main__":
    steps = {"secrets": make_secrets, "invite": invite, "agent": agent, "analyst": analyst, "health": health}
    steps[sys.argv[1]](*sys.argv[2:])
