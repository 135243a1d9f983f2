"""Mailboxes on IMAP servers: filing their spam away, and learning from what people do."""
