package volumes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

const (
	// csiCallTimeout bounds one call to a plugin.
	csiCallTimeout = 2 * time.Minute
	// csiOperatorTries is how often a call is made for an operator who is waiting.
	csiOperatorTries = 4
	maxErrorBytes    = 512
)

// csiBackoff spaces the repeats of a call that failed.
var csiBackoff = retry.Backoff{First: 250 * time.Millisecond, Max: 30 * time.Second}

// pluginError is a status that a plugin returned.
type pluginError rpc.CSIResult

func (e *pluginError) Error() string { return "the plugin answered " + e.Code + ": " + e.Message }

// hasCode reports whether err is a plugin's answer with one of the gRPC codes.
func hasCode(err error, codes ...string) bool {
	answer, ok := errors.AsType[*pluginError](err)
	return ok && slices.Contains(codes, answer.Code)
}

// isFinal reports whether the specification rules out repeating the call unchanged.
func isFinal(err error) bool {
	return hasCode(err, "InvalidArgument", "NotFound", "AlreadyExists", "OutOfRange", "Unimplemented", "PermissionDenied", "Unauthenticated")
}

type csiAnswer interface{ Result() rpc.CSIResult }

// redactor holds the secrets to remove from error messages, since plugins may echo their requests.
type redactor []string

func newRedactor(secrets map[string]string, mountFlags ...[]string) redactor {
	texts := slices.AppendSeq(slices.Concat(mountFlags...), maps.Values(secrets))
	// Short flags such as "ro" are no secret, and would match inside other words.
	texts = slices.DeleteFunc(texts, func(text string) bool { return len(text) < 4 })
	slices.SortFunc(texts, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return texts
}

func (r redactor) redact(message string) string {
	for _, text := range r {
		message = strings.ReplaceAll(message, text, "[REDACTED]")
	}
	return truncate(message)
}

func truncate(message string) string {
	return strings.ToValidUTF8(message[:min(len(message), maxErrorBytes)], "")
}

// callNode makes one call to a plugin on one node.
func callNode[Request any, Response csiAnswer](ctx context.Context, s *Service, nodeID string, method rpc.Method[Request, Response], request *Request, secrets redactor) (*Response, error) {
	ctx, cancel := context.WithTimeout(ctx, csiCallTimeout)
	defer cancel()
	response, err := method.Call(ctx, s.core.NodeInvoker(nodeID), request)
	if err != nil {
		return nil, &model.Error{Kind: model.KindOf(err), Message: fmt.Sprintf("node %s: %s", model.ShortID(nodeID), secrets.redact(err.Error()))}
	}
	if result := (*response).Result(); result.Code != "" {
		return nil, &pluginError{Code: result.Code, Message: secrets.redact(result.Message)}
	}
	return response, nil
}

// callController makes one call to a healthy controller. It always tries them in
// the same order, so that a controller can recognize a repeated call, and skips
// only those that are unavailable.
func callController[Request any, Response csiAnswer](ctx context.Context, s *Service, pluginID string, method rpc.Method[Request, Response], request *Request, secrets redactor) (response *Response, err error) {
	view := s.core.View()
	err = model.Unavailable.Errorf("CSI plugin %q %s", pluginID, view.NoCSIController(pluginID))
	for _, node := range view.CSIControllers(pluginID) {
		response, err = callNode(ctx, s, node.ID, method, request, secrets)
		if model.KindOf(err) != model.Unavailable && !hasCode(err, "Unavailable") {
			break
		}
	}
	return response, err
}

// callControllerWithRetry is callController for an operator who is waiting. It
// repeats a call that failed with a transient code.
func callControllerWithRetry[Request any, Response csiAnswer](ctx context.Context, s *Service, pluginID string, method rpc.Method[Request, Response], request *Request, secrets redactor) (*Response, error) {
	for try := 1; ; try++ {
		response, err := callController(ctx, s, pluginID, method, request, secrets)
		if try == csiOperatorTries || !hasCode(err, "Aborted", "Unavailable", "DeadlineExceeded") {
			return response, err
		}
		if !retry.Sleep(ctx, csiBackoff.Delay(try-1)) {
			return nil, err
		}
	}
}
