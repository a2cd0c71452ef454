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

const downloadTimeout = time.Minute

// ReadText is ReadSource for text, which it converts to UTF-8 with LF line endings.
func (c *Call) ReadText(path string, limit int64) (string, error) {
	text, err := c.ReadSource(path, limit)
	if err == nil {
		text, err = textfile.Normalize(text)
	}
	return string(text), err
}

// Ask prints a question and returns the next line, trimmed. It reads byte by byte, since
// standard input may hold the answers to later questions.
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
	// MaxSpecBytes bounds the file of a namespace, node pool, variable or volume.
	MaxSpecBytes = 1 << 20
	// SpecJSONHelp describes the -json flag of a command that reads such a file.
	SpecJSONHelp = "Read the file as JSON. A file that starts with { is read so anyway."
)

// ReadSpec reads and parses an object's file, such as a namespace's or a variable's.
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

// Confirm asks a yes-or-no question, for which only "y" means yes. For a no it prints
// "Cancelling" and what, and any other answer is an error.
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
