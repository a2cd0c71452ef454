package harness

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/shoenig/test/must"
)

// Image holds busybox with all its commands in /bin, and the users root and nobody.
const Image = "localhost/busybox:1"

// ImageConfig is the config of an image, such as {"StopSignal": "SIGUSR1"}.
type ImageConfig map[string]any

// Import adds an image like Image under another name.
func (e *Engine) Import(name string, config ImageConfig) {
	e.t.Helper()
	answer, err := e.Client.ImageLoad(e.Context(), bytes.NewReader(ImageArchive(e.t, name, config)))
	e.check(err)
	defer answer.Close()
	said, _ := io.ReadAll(answer)
	if !e.HasImage(name) {
		e.t.Fatalf("%s did not load %s: %s", e.Driver, name, said)
	}
}

// HasImage reports whether the engine holds the image.
func (e *Engine) HasImage(name string) bool {
	_, err := e.Client.ImageInspect(e.Context(), name)
	return err == nil
}

// ImageArchive returns an image like Image, as `docker save` would write it.
func ImageArchive(t T, name string, config ImageConfig) []byte {
	t.Helper()
	layer, description := imageParts(t, config)
	manifest := fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, name)
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	must.NoError(t, addFiles(w, map[string][]byte{"manifest.json": manifest, "config.json": description, "layer.tar": layer}))
	return archive.Bytes()
}

func imageParts(t T, config ImageConfig) (layer, description []byte) {
	t.Helper()
	layer, err := busyboxLayer()
	must.NoError(t, err)
	full := ImageConfig{"Env": []string{"PATH=/bin"}, "Cmd": []string{"/bin/sh"}}
	maps.Copy(full, config)
	description, err = json.Marshal(map[string]any{
		"architecture": runtime.GOARCH, "os": "linux", "created": "2020-01-01T00:00:00Z", "config": full,
		"rootfs": map[string]any{"type": "layers", "diff_ids": []string{digest(layer)}},
	})
	must.NoError(t, err)
	return layer, description
}

func digest(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

var busyboxLayer = sync.OnceValues(func() ([]byte, error) {
	list := exec.Command("busybox", "--list")
	commands, err := list.Output()
	if err != nil {
		return nil, err
	}
	program, err := os.ReadFile(list.Path)
	if err != nil {
		return nil, err
	}
	headers := []*tar.Header{
		{Typeflag: tar.TypeDir, Name: "bin/", Mode: 0o755},
		{Typeflag: tar.TypeDir, Name: "etc/", Mode: 0o755},
		{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777},
	}
	for command := range strings.FieldsSeq(string(commands)) {
		if command != "busybox" {
			headers = append(headers, &tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + command, Linkname: "busybox", Mode: 0o777})
		}
	}
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	for _, header := range headers {
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
	}
	err = addFiles(w, map[string][]byte{
		"bin/busybox": program,
		"etc/passwd":  []byte("root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n"),
		"etc/group":   []byte("root:x:0:\nnogroup:x:65534:\n"),
	})
	return layer.Bytes(), err
})

// addFiles ends the archive.
func addFiles(w *tar.Writer, files map[string][]byte) error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))}); err != nil {
			return err
		}
		if _, err := w.Write(files[name]); err != nil {
			return err
		}
	}
	return w.Close()
}
