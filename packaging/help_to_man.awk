# Turns the output of "clprof COMMAND --help" into sections of a manual page.
{ gsub(/\\/, "\\e"); gsub(/-/, "\\-") }
/^Usage: / { print ".SS " substr($0, 8); next }
/^Options:$/ || /^$/ { next }
/^  \\-/ { print ".TP\n.B " substr($0, 3); next }
{ sub(/^ +/, ""); print "\\&" $0 }
