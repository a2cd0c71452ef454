package upstream

import (
	"testing"

	"github.com/shoenig/test"
)

const joined = "alive: s2.global 127.0.0.1:24648\nalive: s1.global 127.0.0.1:14648\nclock: 2\n"

func TestGossipTellsWhoWasAliveAndWhetherTheServerLeft(t *testing.T) {
	one, both := map[string]string{"s1.global": "127.0.0.1:14648"}, map[string]string{"s1.global": "127.0.0.1:14648", "s2.global": "127.0.0.1:24648"}
	for journal, want := range map[string]Gossip{
		joined + "alive: s3.global 127.0":                    {Members: both},
		joined + "not-alive: s2.global\n":                    {Members: one},
		joined + "leave\nclock: 3\n":                         {Members: both, Left: true},
		joined + "leave\nalive: s1.global 127.0.0.1:14648\n": {Members: both},
	} {
		test.Eq(t, want, parseMembers(journal), test.Sprint(journal))
	}
}

func FuzzMembers(f *testing.F) {
	f.Add(joined + "not-alive: s2.global\nleave\n")
	f.Fuzz(func(t *testing.T, journal string) { test.MapNotContainsKey(t, parseMembers(journal).Members, "") })
}
