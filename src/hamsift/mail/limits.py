"""How much of one message is read. Past a limit the reader stops and names it."""

MESSAGE_BYTES = 64 << 20
HEADER_BYTES = 256 << 10
TEXT_BYTES = 1 << 20
PARTS = 1_000
DEPTH = 32
HTML_TAGS = 10_000

MESSAGE_PASSED = f"only the first {MESSAGE_BYTES >> 20} MiB of the message were read"
HEADER_PASSED = f"only the first {HEADER_BYTES >> 10} KiB of the headers were read"
TEXT_PASSED = f"only the first {TEXT_BYTES >> 20} MiB of text was read"
PARTS_PASSED = f"only the first {PARTS:,} parts were read"
DEPTH_PASSED = f"parts nested more than {DEPTH} deep were not read"
HTML_TAGS_PASSED = f"only the first {HTML_TAGS:,} HTML tags were read"
