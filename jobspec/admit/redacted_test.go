package admit

import (
	"testing"

	"github.com/shoenig/test"
)

func TestAPlaceholderIsNoCredential(t *testing.T) {
	for text, field := range map[string]string{
		`"group":{` + csiBlock("single-node-writer", `,"MountOptions":{"MountFlags":["[REDACTED]"]}`) + `}`:              "mount_flags",
		`"task":{"Driver":"docker","Config":{"image":"i","auth":[{"password":"[REDACTED]"}]}}`:                           "config.auth",
		`"task":{"Artifacts":[{"GetterSource":"https://[REDACTED]@example.com/a"}]}`:                                     "source",
		`"task":{"Artifacts":[{"GetterSource":"git::host/a","GetterOptions":{"sshkey":"[REDACTED]"}}]}`:                  "options",
		`"task":{"Artifacts":[{"GetterSource":"https://example.com/a","GetterHeaders":{"Authorization":"[REDACTED]"}}]}`: "headers",
	} {
		test.ErrorContains(t, refusal(t, jobWith(t, "{"+text+"}"), Options{}), field+" holds [REDACTED]")
	}
}
