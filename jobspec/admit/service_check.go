package admit

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

const minCheckTime = time.Second

func (s declaredService) checkCheck(p place, check api.ServiceCheck) {
	kind := strings.ToLower(check.Type)
	if s.Provider == model.ProviderNomad {
		p.oneOf("type", kind, model.CheckHTTP, model.CheckTCP)
		checkNomadCheck(p, check)
	} else {
		p.oneOf("type", kind, model.CheckHTTP, model.CheckTCP, model.CheckGRPC, model.CheckScript)
	}
	atLeast(p, "interval", check.Interval, minCheckTime)
	atLeast(p, "timeout", check.Timeout, minCheckTime)
	checkOnUpdate(p, check.OnUpdate)
	if check.InitialStatus != "" {
		p.oneOf("initial_status", check.InitialStatus, "passing", "warning", "critical")
	}
	if check.CheckRestart != nil {
		checkCheckRestart(p, check)
	}
	if kind == model.CheckScript {
		s.checkScript(p, check)
		return
	}
	if kind == model.CheckHTTP {
		checkRequest(p, check)
	}
	s.checkTarget(p, check)
	if check.TaskName != s.TaskName {
		s.checkTaskName(p, check.TaskName, place.refuse)
	}
}

func (s declaredService) checkTarget(p place, check api.ServiceCheck) {
	switch {
	case check.AddressMode == "":
	case s.task == nil:
		p.oneOf("address_mode", check.AddressMode, model.AddressHost, model.AddressAlloc, model.AddressAllocIPv6, model.AddressDriver)
	default:
		p.oneOf("address_mode", check.AddressMode, model.AddressHost, model.AddressDriver)
	}
	if label := cmp.Or(check.PortLabel, s.PortLabel); label == "" {
		p.refuse("port", "is required, since the service has none")
	} else {
		s.checkPort(p, label, check.AddressMode)
	}
}

func checkRequest(p place, check api.ServiceCheck) {
	p.require("path", check.Path)
	if path, err := url.Parse(runtimeName().ReplaceAllString(check.Path, "x")); err != nil || path.IsAbs() {
		p.refuse("path", "must be the path of a URL, without a scheme or a host, not %s", quote(check.Path))
	}
	if check.Protocol != "" && !strings.Contains(check.Protocol, "${") {
		p.oneOf("protocol", strings.ToLower(check.Protocol), "http", "https")
	}
}

func (s declaredService) checkScript(p place, check api.ServiceCheck) {
	p.require("command", check.Command)
	if check.TaskName == "" {
		p.refuse("task", "is required: a script runs inside a task")
	}
	s.checkTaskName(p, check.TaskName, place.refuse)
	for _, field := range thresholdsOf(check) {
		if field.set {
			p.refuse(field.name, "does not work with a script check")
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

func checkNomadCheck(p place, check api.ServiceCheck) {
	onlyForConsul(p, place.refuse, slices.Concat(thresholdsOf(check), []setField{
		{"tls_server_name", check.TLSServerName != ""},
		{`on_update "ignore_warnings"`, check.OnUpdate == api.OnUpdateIgnoreWarn},
		{"check_restart.ignore_warnings", value(check.CheckRestart).IgnoreWarnings},
	}))
	onlyForConsul(p, place.warn, []setField{{"initial_status", check.InitialStatus != ""}, {"notes", check.Notes != ""}})
	if check.Method != "" && !strings.Contains(check.Method, "${") {
		p.oneOf("method", strings.ToUpper(check.Method), "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE")
	}
}

func checkCheckRestart(p place, check api.ServiceCheck) {
	restart := check.CheckRestart
	p.amount("check_restart.limit", restart.Limit, 0)
	atLeast(p, "check_restart.grace", *restart.Grace, 0)
	switch {
	case check.OnUpdate == api.OnUpdateIgnore:
		p.refuse("check_restart", `does not go with on_update "ignore"`)
	case check.OnUpdate == api.OnUpdateIgnoreWarn && !restart.IgnoreWarnings:
		p.refuse("check_restart.ignore_warnings", `must be true with on_update "ignore_warnings"`)
	}
}
