path = "app/db"
items {
  user = "andré"
  key  = <<EOF
one
two
EOF
}
