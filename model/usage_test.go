package model

import (
	"testing"

	"github.com/shoenig/test/must"
)

func TestUsageKeepsItsStoredForm(t *testing.T) {
	usage := &Usage{NodeID: "n"}
	storedAs := func(want string) {
		t.Helper()
		for _, form := range []*Usage{usage, usage.Clone(), Copy(usage.Stored()).Usage()} {
			must.Eq(t, want, string(mustEncode(form.Stored())))
		}
	}
	first := &Resources{
		Tasks:  map[string]TaskResources{"a": {CPU: 10, MemoryMB: 20, Cores: []uint16{3}}, "b": {CPU: 1, MemoryMB: 2, Cores: []uint16{1}}},
		DiskMB: 30, Ports: []Port{{HostIP: "::1", Value: 90}, {HostIP: "::1", Value: 80, Shared: true}},
	}
	second := &Resources{Ports: []Port{{HostIP: "::1", Value: 90}}}

	storedAs(`{"NodeID":"n","Allocs":0,"CPU":0,"MemoryMB":0,"DiskMB":0,"Cores":null,"Ports":null}`)
	usage.Add(first)
	usage.Add(second)
	storedAs(`{"NodeID":"n","Allocs":2,"CPU":11,"MemoryMB":22,"DiskMB":30,"Cores":[1,3],` +
		`"Ports":[{"IP":"::1","Port":90},{"IP":"::1","Port":80},{"IP":"::1","Port":90}]}`)
	usage.Remove(first)
	storedAs(`{"NodeID":"n","Allocs":1,"CPU":0,"MemoryMB":0,"DiskMB":0,"Cores":[],"Ports":[{"IP":"::1","Port":90}]}`)
	usage.Remove(second)
	storedAs(`{"NodeID":"n","Allocs":0,"CPU":0,"MemoryMB":0,"DiskMB":0,"Cores":[],"Ports":[]}`)

	must.ErrorContains(t, DecodeStored([]byte(`{"Devices":[]}`), new(StoredUsage)), "unknown field")
}

func TestTokensInMessages(t *testing.T) {
	must.Eq(t, "core 3", CoreToken(3).String())
	must.Eq(t, "port [::1]:80", HostPort{"::1", 80}.Token().String())
	must.Eq(t, "disk id", Token{Kind: TokenDisk, Name: "id"}.String())
}
