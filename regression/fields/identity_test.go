package fields

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
)

var identityProofs = []proof{
	{field: "WorkloadIdentity.ChangeMode", task: identity(`ttl = "2s"`, `«change_mode = "restart"¦»`), script: starts, see: printed, want: "started«( started)+¦»"},
	{field: "WorkloadIdentity.ChangeSignal", task: identity(`ttl = "4s"`, `change_mode = "signal"`, `change_signal = "«SIGUSR1¦SIGHUP»"`), script: listens, see: printed, want: "started( «USR1¦HUP»)+"},
	{field: "WorkloadIdentity.Env", task: block("identity", "«env = true¦»"), script: "echo token=$NOMAD_TOKEN", see: printed, want: "token=«ey.*¦»"},
	{field: "WorkloadIdentity.File", task: block("identity", "«file = true¦»"), script: findTokens, see: printed, want: "«secrets/nomad_token ¦»end"},
	{field: "WorkloadIdentity.Filepath", task: identity(`«filepath = "local/jwt"¦»`), script: findTokens, see: printed, want: "«local/jwt¦secrets/nomad_cloud.jwt» end"},
	{field: "WorkloadIdentity.Name", task: block("identity", `name = "«one¦two»"`, "file = true"), script: findTokens, see: printed, want: "secrets/nomad_«one¦two».jwt end"},
	{field: "WorkloadIdentity.Audience", task: identity(`aud = ["«one¦two»"]`), script: printToken, see: func(r *run) string { return claim(printed(r), "aud") }, want: `\[?"«one¦two»"\]?`},
	{field: "WorkloadIdentity.TTL", task: identity(`ttl = "«1h¦2h»"`), script: printToken, see: lifetime, want: "«60¦120» minutes"},
}

const (
	findTokens = "grep -rl ^ey local secrets; echo end"
	printToken = "cat secrets/nomad_cloud.jwt"
)

func identity(lines ...string) string {
	return block("identity", append(lines, `name = "cloud"`, "file = true")...)
}

// claim returns one of a JWT's claims, as JSON.
func claim(token, name string) string {
	payload, _ := base64.RawURLEncoding.DecodeString(strings.Split(token+".", ".")[1])
	return pick(payload, name)
}

func lifetime(r *run) string {
	issued, _ := strconv.Atoi(claim(printed(r), "iat"))
	expires, _ := strconv.Atoi(claim(printed(r), "exp"))
	return fmt.Sprint((expires-issued+30)/60, " minutes")
}
