package debug

import (
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

func TestDebugRoutesHideSecrets(t *testing.T) {
	must.Eq(t,
		"nomad agent -encrypt <redacted> --consul-token=<redacted> -consul-auth <redacted> -node my-token -dev -vault-token",
		strings.Join(withoutSecrets(strings.Fields("nomad agent -encrypt a= --consul-token=b=c -consul-auth -token -node my-token -dev -vault-token")), " "))
	must.Eq(t, map[string]string{"PATH": "/bin", "DATABASE": hiddenValue}, shownEnvironment([]string{"PATH=/bin", "DATABASE=user:password@host"}))
}
