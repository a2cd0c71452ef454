package httpapi

// Row is a row of the route table, for the tests that call an agent.
type Row struct{ Method, Path, Scope string }

func Rows() (rows []Row) {
	for _, r := range routes {
		rows = append(rows, Row{string(r.method), r.path(), string(r.permission.scope)})
	}
	return rows
}
