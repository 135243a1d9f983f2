#!/bin/sh
# The real commands on the example mail, in a scratch home that is removed afterwards.
set -eu
examples=$(cd "$(dirname "$0")" && pwd)
program=$(command -v hamsift)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export HAMSIFT_HOME="$scratch/home"

cp "$examples/spam.mbox" "$examples/ham.mbox" .
mkdir -p Maildir/cur Maildir/new Maildir/tmp
cp "$examples"/new/*.eml Maildir/new/

show() {
    printf '\n$ %s\n' "$*"
    "$@" 2>&1
}

echo "This is a tour, not a measurement: the mail is model-written, and easier than real mail."
printf '\n1. Learn from mail that is sorted already.\n'
show hamsift learn spam spam.mbox
show hamsift learn ham ham.mbox
printf '\n2. Judge the new mail, and file the spam away.\n'
show hamsift check Maildir
show hamsift sort Maildir
printf '\nInbox: %s\n' "$(cd Maildir/new && echo *)"
printf 'Junk:  %s\n' "$(cd Maildir/.Junk/new && echo *)"
printf '\n3. Ask why.\n'
show hamsift explain --top 8 Maildir/.Junk/new/cruise.eml
cat <<TEXT
Now with your own mail (a Maildir, an mbox or a folder of messages):

  $program learn spam ~/Maildir/.Junk
  $program learn ham ~/Maildir/.Archive
  $program sort ~/Maildir --dry-run

To measure it on that mail:

  $program evaluate --spam ~/Maildir/.Junk --ham ~/Maildir/.Archive --report report.html
TEXT
