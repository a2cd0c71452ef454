package artifact

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/hashicorp/go-getter/v2"
)

// Mode is the first argument of a process that must call Main and do nothing else.
const Mode = "artifact-download"

// Main is the downloading process. It leads a process group, and ends that if
// the agent goes.
func Main() int {
	var r request
	err := json.NewDecoder(os.Stdin).Decode(&r)
	if err == nil {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL)
		}()
		syscall.Umask(0o022)
		err = r.download(context.Background())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func (r *request) download(ctx context.Context) error {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: r.Insecure}
	// A file that is served compressed must arrive as it is, or its checksum would not match.
	transport.DisableCompression = true
	getters := []getter.Getter{
		&gitGetter{getter.GitGetter{Timeout: r.GitTimeout, Detectors: []getter.Detector{new(getter.GitDetector)}}},
		&getter.HttpGetter{
			Client: &http.Client{Transport: limitedTransport{transport, r.HTTPBytes}}, Header: r.Headers, Netrc: true,
			ReadTimeout: r.HTTPTimeout, DoNotCheckHeadFirst: true, XTerraformGetDisabled: true,
		},
	}
	// Mercurial would also clone a path on the host.
	if rest, ok := strings.CutPrefix(r.Source, "hg::"); ok && (strings.HasPrefix(rest, "http") || strings.HasPrefix(rest, "ssh://")) {
		getters = append(getters, &getter.HgGetter{Timeout: r.HgTimeout})
	}
	client := &getter.Client{Getters: getters, Decompressors: r.decompressors(), DisableSymlinks: true}
	mode := map[string]getter.Mode{"any": getter.ModeAny, "file": getter.ModeFile, "dir": getter.ModeDir}[r.Mode]
	result := filepath.Join(r.Stage, staged)
	_, err := client.Get(ctx, &getter.Request{Src: r.Source, Dst: result, GetMode: mode, Umask: 0o022})
	switch {
	case err != nil && strings.HasPrefix(err.Error(), "error downloading '") && strings.HasSuffix(err.Error(), "'"):
		return errors.New("its source is not an http, https, git or hg address")
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("it took longer than the client's artifact block allows: %w", err)
	case err != nil:
		return err
	}
	if _, err := os.Lstat(result); err != nil {
		return errors.New("its source is neither a file nor an archive")
	}
	return nil
}

// limitedTransport enforces the size limit itself, because go-getter truncates a stream without an error.
type limitedTransport struct {
	http.RoundTripper
	limit int64
}

func (t limitedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil || t.limit == 0 {
		return response, err
	}
	if response.ContentLength > t.limit {
		response.Body.Close()
		return nil, tooLarge("the download", t.limit, "http_max_size")
	}
	response.Body = &limitedBody{ReadCloser: response.Body, limit: t.limit}
	return response, nil
}

type limitedBody struct {
	io.ReadCloser
	read, limit int64
}

func (b *limitedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.read += int64(n); b.read > b.limit {
		return 0, tooLarge("the download", b.limit, "http_max_size")
	}
	return n, err
}

func (r *request) decompressors() map[string]getter.Decompressor {
	all := map[string]getter.Decompressor{}
	for ending, read := range formats() {
		all[ending] = unpacker{r, read}
	}
	// go-getter truncates at its limit without an error, so it gets one byte more.
	var beyond int64
	if r.UnpackedBytes > 0 {
		beyond = r.UnpackedBytes + 1
	}
	for _, ending := range []string{"bz2", "gz", "xz", "zst"} {
		all[ending] = singleFile{getter.LimitedDecompressors(r.UnpackedFiles, beyond)[ending], r.UnpackedBytes}
	}
	return all
}

// singleFile decompresses a format that holds one file, and no mode for it.
type singleFile struct {
	getter.Decompressor
	limit int64
}

func (d singleFile) Decompress(dst, src string, dir bool, umask os.FileMode) error {
	if err := d.Decompressor.Decompress(dst, src, dir, umask); err != nil {
		return err
	}
	if info, err := os.Stat(dst); err != nil {
		return err
	} else if d.limit > 0 && info.Size() > d.limit {
		return tooLarge("the unpacked file", d.limit, "decompression_size_limit")
	}
	return os.Chmod(dst, 0o644)
}
