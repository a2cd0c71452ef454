package transfer

import (
	"fmt"
	"testing"

	"github.com/shoenig/test/must"
)

func TestStorageThatIsRegisteredTwiceDrawsAWarning(t *testing.T) {
	s := new(source)
	noteTwins(s, []csiStub{
		{Namespace: "a", ID: "db", PluginID: "disks", ExternalID: "vol-1"},
		{Namespace: "a", ID: "elsewhere", PluginID: "shares", ExternalID: "vol-1"},
		{Namespace: "b", ID: "twin", PluginID: "disks", ExternalID: "vol-1"},
	})
	must.Len(t, 1, s.notes)
	must.StrContains(t, fmt.Sprintf("%+v", s.notes[0]), "twin")
}
