package output

import (
	"bytes"
	"context"
	"os"
	"sync"
	"time"

	"github.com/drover/drover/client/driver/container/internal/process"
)

// lastWords is how long a pipe is still read once its container counts as ended, should something hold it open.
const lastWords = 5 * time.Second

// Chunk is output that no engine has seen.
type Chunk struct {
	stream int
	text   []byte
}

// Rescue reads a container's pipes once its monitor has died, and calls found before it sends a chunk.
// It holds them from the start, so that no write in between fails. The channel closes after the
// container's last write, which is expected when following ends, or at once when life ends.
func Rescue(life, following context.Context, pipes process.Pipes, found func()) <-chan Chunk {
	chunks := make(chan Chunk)
	var readers sync.WaitGroup
	for stream := range 2 {
		pipe := pipes.Open(stream)
		if pipe == nil {
			continue
		}
		readers.Go(func() {
			defer pipe.Close()
			if pipes.AwaitOrphaned(following) {
				readPipe(life, following, pipe, func(text []byte) {
					found()
					select {
					case chunks <- Chunk{stream, text}:
					case <-life.Done():
					}
				})
			}
		})
	}
	go func() {
		readers.Wait()
		close(chunks)
	}()
	return chunks
}

func readPipe(life, following context.Context, pipe *os.File, each func([]byte)) {
	defer context.AfterFunc(life, func() { pipe.Close() })()
	defer context.AfterFunc(following, func() { _ = pipe.SetReadDeadline(time.Now().Add(lastWords)) })()
	for buffer := make([]byte, logBatch); ; {
		n, err := pipe.Read(buffer)
		if err != nil {
			return
		}
		each(bytes.Clone(buffer[:n]))
	}
}

// Relay adds rescued output to the log files. It follows CopyRest, and nothing follows it.
func (c *Copier) Relay(ctx context.Context, chunks <-chan Chunk, warn func(error)) {
	warned := false
	for chunk := range chunks {
		if ctx.Err() != nil {
			return
		}
		err := c.streams[chunk.stream].append(chunk.text, c.checkpoints)
		if err != nil && !warned {
			warn(err)
		}
		warned = err != nil
	}
}
