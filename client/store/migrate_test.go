package store

import (
	"testing"

	"github.com/shoenig/test/must"
)

func TestFormat1IsMigrated(t *testing.T) {
	cases := map[string]struct {
		table         Table
		before, after string
	}{
		"held": {Progress,
			`{"Seq":18446744073709551615,"State":{"Acquiring":true,"Held":["its directory","the previous disk","the payload","its network","its CSI volumes","its CSI plugins","its Vault tokens"],"Tasks":{"its network":{"Events":[{"Text":"its directory","Time":1798866057123456789}]}}}}`,
			`{"Seq":18446744073709551615,"State":{"Acquiring":true,"Held":["directory","previous-disk","payload","network","csi-volumes","csi-plugins","vault"],"Tasks":{"its network":{"Events":[{"Text":"its directory","Time":1798866057123456789}]}}}}`},
		"unknown": {Progress, `{"State":{"Held":["its device"]}}`, `{"State":{"Held":["its device"]}}`},
		"nothing": {Progress, `{"State":{"Tasks":{}},"Seq":1}`, `{"State":{"Tasks":{}},"Seq":1}`},
		"damaged": {Progress, `{"State":{"Held":["its dir`, `{"State":{"Held":["its dir`},
		"null":    {Progress, `null`, `null`},
		"records": {Provisions,
			`{"identity/t/default":{"Token":"x"},"its network":{"Network":{"Path":"/n"}},"templates/t":{}}`,
			`{"identity/t/default":{"Token":"x"},"network":{"Network":{"Path":"/n"}},"templates/t":{}}`},
		"other table": {Assignments, `{"its network":1}`, `{"its network":1}`},
	}
	dir := t.TempDir()
	s := open(t, dir)
	must.NoError(t, s.Write(Change{Node, formatKey, []byte(format1)}))
	for key, c := range cases {
		must.NoError(t, s.Write(Change{c.table, key, []byte(c.before)}))
	}
	for range 2 {
		must.NoError(t, s.Close())
		s = open(t, dir)
		for key, c := range cases {
			records, err := s.Read(c.table)
			must.NoError(t, err)
			must.Eq(t, c.after, string(records[key]), must.Sprint(key))
		}
		node, err := s.Read(Node)
		must.NoError(t, err)
		must.Eq(t, format, string(node[formatKey]))
	}
}
