package csi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/hashicorp/nomad/api"
	"google.golang.org/grpc"
	grpcbackoff "google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/drover/drover/internal/panics"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

const (
	// callTimeout bounds each call about a volume. Staging may have to format a disk.
	callTimeout = 2 * time.Minute
	// maxMessageBytes is how much of a plugin's error is passed on.
	maxMessageBytes = 1000
	// minSecretBytes keeps a flag such as "ro" from blanking out parts of words.
	minSecretBytes = 4
)

// callError is a plugin's failure to answer a call with success.
type callError struct {
	method  string
	code    codes.Code
	message string
}

func (e *callError) Error() string { return fmt.Sprintf("%s: %s: %s", e.method, e.code, e.message) }

func codeOf(err error) codes.Code {
	if failed, ok := errors.AsType[*callError](err); ok {
		return failed.code
	}
	return status.Code(err)
}

// isPermanent is true of the errors that the specification forbids to retry unchanged.
func isPermanent(err error) bool {
	return slices.Contains([]codes.Code{
		codes.InvalidArgument, codes.AlreadyExists, codes.OutOfRange, codes.Unimplemented, codes.PermissionDenied, codes.Unauthenticated,
	}, codeOf(err))
}

// isTransient is true of the errors which mean that the plugin is unavailable or busy.
func isTransient(err error) bool {
	return slices.Contains([]codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Aborted}, codeOf(err))
}

// connect dials at the first call, and again soon after each failure.
func (m *Manager) connect(socket string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return m.config.Dial(ctx, socket) }),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           grpcbackoff.Config{BaseDelay: 5 * time.Millisecond, Multiplier: 1.1, MaxDelay: time.Second},
			MinConnectTimeout: probeTimeout,
		}),
		grpc.WithChainUnaryInterceptor(guardCall, m.catchPanic))
}

// catchPanic runs within guardCall, which makes the call in a goroutine of its own.
func (m *Manager) catchPanic(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return panics.Catch(m.node.Logger, "a call to a CSI plugin", func() error { return invoke(ctx, method, request, reply, conn, options...) })
}

// guardCall gives a call its deadline, and keeps its secrets out of its error.
func guardCall(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := runToCompletion(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return invoke(ctx, method, request, reply, conn, options...)
	})
	if err == nil {
		return nil
	}
	failure := status.Convert(err)
	return &callError{path.Base(method), failure.Code(), redact(failure.Message(), request)}
}

// redact makes one short line of what a plugin says about a request, without that request's secrets.
func redact(message string, request any) string {
	for _, secret := range secretsOf(request) {
		if len(secret) >= minSecretBytes {
			message = strings.ReplaceAll(message, secret, "[REDACTED]")
		}
	}
	message = strings.ToValidUTF8(message[:min(len(message), maxMessageBytes)], "")
	return strings.Join(strings.Fields(message), " ")
}

// credentialKey picks credentials from a publish context, whose device names help to understand an error.
var credentialKey = regexp.MustCompile(`(?i)secret|passw|token|key|credential|chap`)

// secretsOf lists the longest first, since one may hold another.
func secretsOf(request any) (secrets []string) {
	if r, ok := request.(interface{ GetSecrets() map[string]string }); ok {
		secrets = slices.Collect(maps.Values(r.GetSecrets()))
	}
	if r, ok := request.(interface{ GetPublishContext() map[string]string }); ok {
		for name, value := range r.GetPublishContext() {
			if credentialKey.MatchString(name) {
				secrets = append(secrets, value)
			}
		}
	}
	var capabilities []*spec.VolumeCapability
	switch r := request.(type) {
	case interface{ GetVolumeCapability() *spec.VolumeCapability }:
		capabilities = append(capabilities, r.GetVolumeCapability())
	case interface {
		GetVolumeCapabilities() []*spec.VolumeCapability
	}:
		capabilities = r.GetVolumeCapabilities()
	}
	for _, capability := range capabilities {
		for _, flag := range capability.GetMount().GetMountFlags() {
			_, value, _ := strings.Cut(flag, "=")
			secrets = append(secrets, flag, value)
			// One flag may hold several options, as mount takes them.
			for option := range strings.SplitSeq(flag, ",") {
				_, value, _ := strings.Cut(option, "=")
				secrets = append(secrets, value)
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}

func accessMode(mode api.CSIVolumeAccessMode) spec.VolumeCapability_AccessMode_Mode {
	// The specification has the same names, in capitals.
	name := strings.ToUpper(strings.ReplaceAll(string(mode), "-", "_"))
	return spec.VolumeCapability_AccessMode_Mode(spec.VolumeCapability_AccessMode_Mode_value[name])
}

func capability(c model.CSICapability) *spec.VolumeCapability {
	if c.AccessMode == "" {
		return nil
	}
	out := &spec.VolumeCapability{AccessMode: &spec.VolumeCapability_AccessMode{Mode: accessMode(c.AccessMode)}}
	if c.AttachmentMode == api.CSIVolumeAttachmentModeBlockDevice {
		out.AccessType = &spec.VolumeCapability_Block{Block: new(spec.VolumeCapability_BlockVolume)}
	} else {
		out.AccessType = &spec.VolumeCapability_Mount{Mount: &spec.VolumeCapability_MountVolume{FsType: c.FSType, MountFlags: c.MountFlags}}
	}
	return out
}

func capacity(least, most int64) *spec.CapacityRange {
	if least == 0 && most == 0 {
		return nil
	}
	return &spec.CapacityRange{RequiredBytes: least, LimitBytes: most}
}

func mapSlice[In, Out any](list []In, convert func(In) Out) (out []Out) {
	for _, item := range list {
		out = append(out, convert(item))
	}
	return out
}

func resultOf(err error) rpc.CSIResult {
	if err == nil {
		return rpc.CSIResult{}
	}
	if failed, ok := errors.AsType[*callError](err); ok {
		return rpc.CSIResult{Code: failed.code.String(), Message: failed.message}
	}
	return rpc.CSIResult{Code: codes.Internal.String(), Message: err.Error()}
}
