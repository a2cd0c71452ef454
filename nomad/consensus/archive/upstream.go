package archive

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/upstream"
	"github.com/drover/drover/version"
)

// convert replaces a snapshot of upstream by an archive of the same state, unless it has problems.
func (a *Archive) convert(keystore fs.FS) error {
	theirs, err := upstream.Read(bytes.NewReader(a.packed), keystore)
	if err != nil {
		return fmt.Errorf("it was saved from upstream Nomad, and cannot be read: %w", err)
	}
	a.Upstream, a.packed = theirs, nil
	if theirs.State == nil {
		return nil
	}
	view := theirs.State.View()
	origin := Info{Created: theirs.Created(), Build: version.Full, Index: view.AppliedIndex(), Term: theirs.Term}
	for _, server := range theirs.Configuration.Servers {
		origin.Servers = append(origin.Servers, Server(server))
	}
	var packed bytes.Buffer
	err = write(&packed, view, origin)
	// A server need not hold a second copy of the state through the restore.
	a.packed, theirs.State = packed.Bytes(), nil
	return err
}

// Refusal names what keeps a snapshot of upstream from being restored, or is nil.
func (a *Archive) Refusal() error {
	if a.Upstream == nil || len(a.Upstream.Problems) == 0 {
		return nil
	}
	const mostNamed = 100
	problems := a.Upstream.Problems
	text := strings.Join(problems[:min(len(problems), mostNamed)], "\n  * ")
	if more := len(problems) - mostNamed; more > 0 {
		text += fmt.Sprintf("\n  * and %d more, which \"operator snapshot inspect\" lists", more)
	}
	return model.Invalid.Errorf("the snapshot is upstream's, and holds what Drover cannot take over:\n  * %s", text)
}

// File returns the archive in Drover's own format.
func (a *Archive) File() io.Reader { return bytes.NewReader(a.packed) }
