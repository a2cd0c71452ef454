package artifact

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/drover/drover/jobspec/credentials"
)

// errInvalidURL stands in for the parser's error, which quotes the URL with its password.
var errInvalidURL = errors.New("its source is not a valid URL; characters such as / and spaces in a password must be escaped")

var webURL = regexp.MustCompile(`(?is)^(?:\w+::)?(https?://.*)`)

// isValidURL passes every source that is no http or https URL, since only the getter can judge those.
func isValidURL(source string) bool {
	match := webURL.FindStringSubmatch(source)
	if match == nil {
		return true
	}
	_, err := url.Parse(match[1])
	return err == nil
}

// shownSource names an artifact in task events, which every reader of the job can see.
func shownSource(source string) string {
	base, _, _ := strings.Cut(credentials.HideInURL(source), "?")
	return withoutCredentials(base)
}
