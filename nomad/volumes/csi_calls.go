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

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

const (
	// csiCallTime bounds one call to a plugin.
	csiCallTime = 2 * time.Minute
	// A call that failed is repeated after a pause that doubles between these.
	csiFirstPause, csiLongestPause = 250 * time.Millisecond, 30 * time.Second
	// csiOperatorTries is how often a call is made for an operator who is waiting.
	csiOperatorTries = 4
	maxTroubleBytes  = 512
)

// pluginError is a status that a plugin returned.
type pluginError model.CSIResult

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

type csiAnswer interface{ Result() model.CSIResult }

// hidden are the texts that an error must not show. Plugins do echo their requests.
type hidden []string

func hide(secrets map[string]string, mountFlags ...[]string) hidden {
	texts := slices.AppendSeq(slices.Concat(mountFlags...), maps.Values(secrets))
	// Flags such as "ro" hide nothing, and are part of too many words.
	texts = slices.DeleteFunc(texts, func(text string) bool { return len(text) < 4 })
	slices.SortFunc(texts, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return texts
}

func (h hidden) scrub(message string) string {
	for _, text := range h {
		message = strings.ReplaceAll(message, text, "[REDACTED]")
	}
	return clip(message)
}

func clip(message string) string {
	return strings.ToValidUTF8(message[:min(len(message), maxTroubleBytes)], "")
}

// callNode makes one call to a plugin on one node.
func callNode[Request any, Response csiAnswer](ctx context.Context, s *Service, nodeID string, method rpc.Method[Request, Response], request *Request, secret hidden) (*Response, error) {
	ctx, cancel := context.WithTimeout(ctx, csiCallTime)
	defer cancel()
	response, err := method.Call(ctx, s.core.NodeInvoker(nodeID), request)
	if err != nil {
		return nil, &model.Error{Kind: model.KindOf(err), Message: fmt.Sprintf("node %s: %s", model.ShortID(nodeID), secret.scrub(err.Error()))}
	}
	if result := (*response).Result(); result.Code != "" {
		return nil, &pluginError{Code: result.Code, Message: secret.scrub(result.Message)}
	}
	return response, nil
}

// callController makes one call to a healthy controller. It keeps to the same one,
// which can then tell a repeated call from a new one, and passes over only one
// that cannot be reached.
func callController[Request any, Response csiAnswer](ctx context.Context, s *Service, pluginID string, method rpc.Method[Request, Response], request *Request, secret hidden) (response *Response, err error) {
	err = model.Unavailable.Errorf("CSI plugin %q has no healthy controller", pluginID)
	for _, node := range s.core.View().CSIControllers(pluginID) {
		response, err = callNode(ctx, s, node.ID, method, request, secret)
		if model.KindOf(err) != model.Unavailable && !hasCode(err, "Unavailable") {
			break
		}
	}
	return response, err
}

// askController is callController for an operator. It repeats a call that the plugin put off.
func askController[Request any, Response csiAnswer](ctx context.Context, s *Service, pluginID string, method rpc.Method[Request, Response], request *Request, secret hidden) (*Response, error) {
	pause := csiFirstPause
	for try := 1; ; try++ {
		response, err := callController(ctx, s, pluginID, method, request, secret)
		if try == csiOperatorTries || !hasCode(err, "Aborted", "Unavailable", "DeadlineExceeded") {
			return response, err
		}
		select {
		case <-time.After(pause):
			pause *= 2
		case <-ctx.Done():
			return nil, err
		}
	}
}
