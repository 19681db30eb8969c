"""A published model as a page, tables and figures. Nothing here sees anything but the model."""
