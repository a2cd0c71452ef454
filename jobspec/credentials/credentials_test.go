package credentials_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/jobspec/credentials"
)

func TestHideInURL(t *testing.T) {
	for text, want := range map[string]string{
		"https://me:pw@host/a":                          "https://#@host/a",
		"git::https://token@host/a@1?ref=v1&sshkey=k":   "git::https://#@host/a@1?ref=v1&sshkey=#",
		"https://me:p@w@host/a":                         "https://#@host/a",
		"https://me:p/w@host/a":                         "https://#@host/a",
		"https://me:/pw@host/a":                         "https://#@host/a",
		"https://me:p?w@host/a":                         "https://#@host/a",
		"me:pw@host/a":                                  "#@host/a",
		"git::me:pw@host/a":                             "git::#@host/a",
		"https://host/a?token":                          "https://host/a?#",
		"https://host/a?dG9rZW4=&depth=1":               "https://host/a?#&depth=1",
		"https://host/a?ref=v1;token=t":                 "https://host/a?ref=#",
		"https://host/a?checksum=file:https://h/s?k=t":  "https://host/a?checksum=#",
		"http://h/a?checksum=file:http%3A%2F%2Ft%40h/s": "http://h/a?checksum=#",
		"https://host:8443/@scope/a.tgz":                "",
		"https://[::1]:8443/@scope/a.tgz":               "",
		"git::git@host:me/a.git?ref=feature%2Fx":        "",
		"git@host:me/a.git":                             "",
		"https://${meta.host}/a?checksum=md5:00":        "",
	} {
		if want = strings.ReplaceAll(want, "#", "[REDACTED]"); want == "" {
			want = text
		}
		test.Eq(t, want, credentials.HideInURL(text))
		test.Eq(t, want, credentials.HideInURL(want))
	}
}

func withConfig(t *testing.T, config string) (job *api.Job) {
	must.NoError(t, json.Unmarshal([]byte(`{"TaskGroups": [{"Name": "g", "Tasks": [{"Name": "t", "Config": `+config+`}]}]}`), &job))
	return job
}

func TestDriverSettings(t *testing.T) {
	for _, config := range []string{
		`{"auth": {"username": "me", "password": "$"}}`,
		`{"auth": [[{"password": "$"}], {"password": "$"}]}`,
		`{"image": "oci-archive:https://$@host/a.tar?signature=$"}`,
		`{"logging": [{"config": [{"splunk-token": "$", "loki-url": "https://$@host/push", "tag": "a?b"}]}]}`,
		`{"mount": [{"volume_options": [{"driver_config": [{"options": [{"type": "cifs", "o": "$"}]}]}]}]}`,
		`{"mounts": [{"volume_options": {"driver_config": {"options": {"password": "$"}}}}]}`,
	} {
		with := func(secret string) *api.Job { return withConfig(t, strings.ReplaceAll(config, "$", secret)) }
		job := with("planted")
		test.True(t, credentials.In(job), test.Sprint(config))
		test.Eq(t, with("[REDACTED]"), credentials.Hide(job))
		test.Eq(t, with("planted"), credentials.Keep(with("guess"), job))
		test.Eq(t, with("planted"), job)
	}
	test.Eq(t, withConfig(t, `{"auth": {"password": "[REDACTED]"}}`), credentials.Hide(withConfig(t, `{"auth": {"password": 1234}}`)))
	test.False(t, credentials.In(withConfig(t, `{"image": "docker://redis@sha256:00", "auth": {"username": "me", "password": ""}}`)))
}

func TestKeepLeavesVisibleChanges(t *testing.T) {
	moved := withConfig(t, `{"image": "oci-archive:https://new@other/a.tar"}`)
	must.Eq(t, credentials.Hide(moved), credentials.Keep(moved, withConfig(t, `{"image": "oci-archive:https://old@host/a.tar"}`)))
}
