"""MIME, headers, HTML, mailboxes and stamping. Nothing here knows what spam is."""
