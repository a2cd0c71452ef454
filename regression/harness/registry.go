package harness

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/shoenig/test/must"
)

// Registry is an image registry on loopback, without TLS. It has an image like
// Image under every name and tag.
type Registry struct {
	Address string

	t           T
	credentials string
	layer       []byte

	mu      sync.Mutex
	configs map[string][]byte
	fetches map[string]int
	held    map[string]chan struct{}
}

// NewRegistry starts a registry. With credentials, "USER:PASSWORD", it requires them.
func NewRegistry(t T, credentials string) *Registry {
	t.Helper()
	RequireSandbox(t)
	r := &Registry{t: t, credentials: credentials, configs: map[string][]byte{}, fetches: map[string]int{}, held: map[string]chan struct{}{}}
	layer, _ := imageParts(t, nil)
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
	_, err := w.Write(layer)
	must.NoError(t, err)
	must.NoError(t, w.Close())
	r.layer = packed.Bytes()
	server := httptest.NewServer(r)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.Address = server.Listener.Addr().String()
	return r
}

// Image returns the reference to an image.
func (r *Registry) Image(name string) string { return r.Address + "/" + name + ":1" }

// Pulls counts the requests for an image's manifest by its tag that were let in. An engine may make several for one pull.
func (r *Registry) Pulls(name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fetches[name]
}

// Hold makes the pulls of an image wait until release is called.
func (r *Registry) Hold(name string) (release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	gate := make(chan struct{})
	r.held[name] = gate
	return func() { close(gate) }
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
	if user, password, _ := req.BasicAuth(); r.credentials != "" && user+":"+password != r.credentials {
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, `{"errors": [{"code": "UNAUTHORIZED", "message": "authentication required"}]}`)
		return
	}
	wanted := path.Base(req.URL.Path)
	var content []byte
	if name, _, ok := strings.Cut(strings.TrimPrefix(req.URL.Path, "/v2/"), "/manifests/"); ok {
		content = r.manifest(req, name, wanted)
		w.Header().Set("Content-Type", "application/vnd.docker.distribution.manifest.v2+json")
	} else if wanted == digest(r.layer) {
		content = r.layer
	} else {
		r.mu.Lock()
		content = r.configs[wanted]
		r.mu.Unlock()
	}
	w.Header().Set("Docker-Content-Digest", digest(content))
	http.ServeContent(w, req, "", time.Time{}, bytes.NewReader(content))
}

func (r *Registry) manifest(req *http.Request, name, tag string) []byte {
	_, config := imageParts(r.t, ImageConfig{"Labels": map[string]string{"name": r.Image(name)}})
	r.mu.Lock()
	if r.configs[digest(config)] = config; !strings.HasPrefix(tag, "sha256:") {
		r.fetches[name]++
	}
	gate := r.held[name]
	r.mu.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-req.Context().Done():
		}
	}
	return fmt.Appendf(nil, `{"schemaVersion": 2, "mediaType": "application/vnd.docker.distribution.manifest.v2+json",
"config": {"mediaType": "application/vnd.docker.container.image.v1+json", "size": %d, "digest": %q},
"layers": [{"mediaType": "application/vnd.docker.image.rootfs.diff.tar.gzip", "size": %d, "digest": %q}]}`,
		len(config), digest(config), len(r.layer), digest(r.layer))
}
