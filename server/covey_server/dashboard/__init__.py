"""The dashboard: pages for analysts and admins, behind a login."""
