# Production
tags     = ["a", "é"]
greeting = <<EOF
one
two
EOF
