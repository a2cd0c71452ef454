package admit

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/internal/diag"
	"github.com/drover/drover/model"
)

const minCheckTime = time.Second

func (s declaredService) checkCheck(at diag.Scope, check api.ServiceCheck) {
	kind := strings.ToLower(check.Type)
	if s.Provider == model.ProviderNomad {
		at.OneOf("type", kind, model.CheckHTTP, model.CheckTCP)
		checkNomadCheck(at, check)
	} else {
		at.OneOf("type", kind, model.CheckHTTP, model.CheckTCP, model.CheckGRPC, model.CheckScript)
	}
	diag.AtLeast(at, "interval", check.Interval, minCheckTime)
	diag.AtLeast(at, "timeout", check.Timeout, minCheckTime)
	checkOnUpdate(at, check.OnUpdate)
	if check.InitialStatus != "" {
		at.OneOf("initial_status", check.InitialStatus, "passing", "warning", "critical")
	}
	if check.CheckRestart != nil {
		checkCheckRestart(at, check)
	}
	if kind == model.CheckScript {
		s.checkScript(at, check)
		return
	}
	if kind == model.CheckHTTP {
		checkRequest(at, check)
	}
	s.checkTarget(at, check)
	if check.TaskName != s.TaskName {
		s.checkTaskName(at, check.TaskName, diag.Scope.Refuse)
	}
}

func (s declaredService) checkTarget(at diag.Scope, check api.ServiceCheck) {
	switch {
	case check.AddressMode == "":
	case s.task == nil:
		at.OneOf("address_mode", check.AddressMode, model.AddressHost, model.AddressAlloc, model.AddressAllocIPv6, model.AddressDriver)
	default:
		at.OneOf("address_mode", check.AddressMode, model.AddressHost, model.AddressDriver)
	}
	if label := cmp.Or(check.PortLabel, s.PortLabel); label == "" {
		at.Refuse("port", "is required, since the service has none")
	} else {
		s.checkPort(at, label, check.AddressMode)
	}
}

func checkRequest(at diag.Scope, check api.ServiceCheck) {
	at.Require("path", check.Path)
	if path, err := url.Parse(interpolation().ReplaceAllString(check.Path, "x")); err != nil || path.IsAbs() {
		at.Refuse("path", "must be the path of a URL, without a scheme or a host, not %s", diag.Quote(check.Path))
	}
	if check.Protocol != "" && !strings.Contains(check.Protocol, "${") {
		at.OneOf("protocol", strings.ToLower(check.Protocol), "http", "https")
	}
}

func (s declaredService) checkScript(at diag.Scope, check api.ServiceCheck) {
	at.Require("command", check.Command)
	if check.TaskName == "" {
		at.Refuse("task", "is required: a script runs inside a task")
	}
	s.checkTaskName(at, check.TaskName, diag.Scope.Refuse)
	for _, field := range thresholdsOf(check) {
		if field.set {
			at.Refuse(field.name, "does not work with a script check")
		}
	}
}

func thresholdsOf(check api.ServiceCheck) []setField {
	return []setField{
		{"success_before_passing", check.SuccessBeforePassing > 0},
		{"failures_before_critical", check.FailuresBeforeCritical > 0},
		{"failures_before_warning", check.FailuresBeforeWarning > 0},
	}
}

func checkNomadCheck(at diag.Scope, check api.ServiceCheck) {
	onlyForConsul(at, diag.Scope.Refuse, slices.Concat(thresholdsOf(check), []setField{
		{"tls_server_name", check.TLSServerName != ""},
		{`on_update "ignore_warnings"`, check.OnUpdate == api.OnUpdateIgnoreWarn},
		{"check_restart.ignore_warnings", value(check.CheckRestart).IgnoreWarnings},
	}))
	onlyForConsul(at, diag.Scope.Warn, []setField{{"initial_status", check.InitialStatus != ""}, {"notes", check.Notes != ""}})
	if check.Method != "" && !strings.Contains(check.Method, "${") {
		at.OneOf("method", strings.ToUpper(check.Method), "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE")
	}
}

func checkCheckRestart(at diag.Scope, check api.ServiceCheck) {
	restart := check.CheckRestart
	checkAmount(at, "check_restart.limit", restart.Limit, 0)
	diag.AtLeast(at, "check_restart.grace", *restart.Grace, 0)
	switch {
	case check.OnUpdate == api.OnUpdateIgnore:
		at.Refuse("check_restart", `does not go with on_update "ignore"`)
	case check.OnUpdate == api.OnUpdateIgnoreWarn && !restart.IgnoreWarnings:
		at.Refuse("check_restart.ignore_warnings", `must be true with on_update "ignore_warnings"`)
	}
}
