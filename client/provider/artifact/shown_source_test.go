package artifact

import (
	"testing"

	"github.com/shoenig/test"
)

func TestEventsHoldNoCredentialOfAnOddSource(t *testing.T) {
	for source, valid := range map[string]bool{
		"http://host/a?planted": true, "http://host/a?k=a'planted": true, "me:planted@host/a": true,
		"http://me:x/planted@host/a": false, "git::https://me:a planted@host/a": false,
	} {
		test.StrNotContains(t, shownSource(source), "planted")
		test.Eq(t, valid, isValidURL(source), test.Sprint(source))
	}
	test.Eq(t, "https://host/a", shownSource("https://me:planted@host/a?token=planted"))
	test.Eq(t, `Get "http://host/a": refused`, withoutCredentials(`Get "http://host/a?k=a'planted": refused`))
	test.Eq(t, `cannot access 'http://host/a': refused`, withoutCredentials(`cannot access 'http://host/a?planted': refused`))
}
