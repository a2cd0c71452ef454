package harness

import "fmt"

// StartTraefik starts a real Traefik with the flags of a provider, and returns
// the URL of its entry point. It ends a test that cannot have one.
func StartTraefik(t T, providerFlags ...string) (url string) {
	t.Helper()
	port := Port()
	newPeer(t, "traefik").start(func() bool { return Listening(port) }, "traefik", append([]string{
		"--global.checkNewVersion=false", "--global.sendAnonymousUsage=false", "--log.level=WARN", "--log.noColor=true",
		"--accessLog.filters.statusCodes=400-599",
		"--providers.providersThrottleDuration=10ms", fmt.Sprintf("--entryPoints.web.address=127.0.0.1:%d", port),
	}, providerFlags...)...)
	return fmt.Sprintf("http://127.0.0.1:%d", port)
}
