package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/internal/textfile"
)

// ReadText reads a small file as an editor may have saved it.
func (c *Call) ReadText(path string, limit int64) (string, error) {
	text, err := c.ReadSource(path, limit)
	if err == nil {
		text, err = textfile.Normalize(text)
	}
	return string(text), err
}

// Ask prints a question and reads one line, without its surrounding space. It
// takes no more than that from standard input, which may hold further answers.
func (c *Call) Ask(question string) (string, error) {
	fmt.Fprint(c.Out, question+" ")
	var line []byte
	for b := make([]byte, 1); ; line = append(line, b[0]) {
		_, err := io.ReadFull(c.In, b)
		if err != nil && len(line) == 0 {
			return "", Failf("Failed to read the answer: %w", err)
		}
		if err != nil || b[0] == '\n' {
			return strings.TrimSpace(string(line)), nil
		}
	}
}

const downloadTimeout = time.Minute

// ReadSource reads at most limit bytes from a file, a URL, or standard input for "-".
func (c *Call) ReadSource(path string, limit int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(c.Ctx, downloadTimeout)
	defer cancel()
	source, err := c.openSource(ctx, path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	data, err := io.ReadAll(io.LimitReader(source, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%q is larger than %s", path, format.Bytes(uint64(limit)))
	}
	return data, err
}

func (c *Call) openSource(ctx context.Context, path string) (io.ReadCloser, error) {
	switch {
	case path == "-":
		return io.NopCloser(c.In), nil
	case strings.HasPrefix(path, "http://"), strings.HasPrefix(path, "https://"):
		return download(ctx, path)
	case strings.Contains(path, "://"):
		return nil, fmt.Errorf("cannot read %q: only http and https URLs are supported", path)
	default:
		return os.Open(path)
	}
}

// download does not use the API client, whose token is for the agent alone.
func download(ctx context.Context, url string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("%s answered %s", request.URL.Redacted(), response.Status)
	}
	return response.Body, nil
}

const (
	MaxSpecBytes = 1 << 20
	SpecJSONHelp = "Read the file as JSON. A file that starts with { is read so anyway."
)

// ReadSpec reads a namespace or node pool from a file, or from standard input for "-".
func ReadSpec[T any](c *Call, path string, parse func(string, []byte) (*T, error)) (*T, error) {
	src, err := c.ReadSource(path, MaxSpecBytes)
	if err != nil {
		return nil, Failf("Failed to read input: %w", err)
	}
	if path == "-" {
		path = "stdin"
	}
	spec, err := parse(path, src)
	if err != nil {
		return nil, Failf("Failed to parse input content: %w", err)
	}
	return spec, nil
}

// Confirm asks a question that only "y" answers with yes. For a plain no it
// returns no error, and prints that what is cancelled.
func (c *Call) Confirm(question, what string) (bool, error) {
	answer, err := c.Ask(question + " [y/N]")
	switch {
	case err != nil:
		return false, err
	case answer == "y":
		return true, nil
	case answer == "" || answer[0] == 'n' || answer[0] == 'N':
		c.Println("Cancelling " + what)
		return false, nil
	default:
		c.Println("No confirmation detected. For confirmation, an exact 'y' is required.")
		return false, ExitWith(1, nil)
	}
}
