package admit

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/hashicorp/nomad/api"
)

const (
	maxJobBytes      = 4 << 20 // as JSON, with its defaults
	maxNesting       = 64      // of that JSON
	maxGroups        = 1000
	maxTasksPerGroup = 256
	maxCrons         = 100
	maxNameBytes     = 1024
	maxTaskNameBytes = 200 // leaves room for the suffixes of log files in a 255-byte file name
	maxUIDescription = 1000
	maxAmount        = math.MaxInt32
	maxMessages      = 500
)

// copyWithinLimits copies a job through JSON, so that it reads the same whether or not it came over HTTP.
func copyWithinLimits(job *api.Job) (*api.Job, error) {
	if job == nil {
		return nil, errors.New("no job was submitted")
	}
	if n := len(job.TaskGroups); n > maxGroups {
		return nil, fmt.Errorf("job: has %d groups; the limit is %d", n, maxGroups)
	}
	for _, group := range job.TaskGroups {
		if group != nil && len(group.Tasks) > maxTasksPerGroup {
			return nil, fmt.Errorf("group %s: has %d tasks; the limit is %d",
				quote(value(group.Name)), len(group.Tasks), maxTasksPerGroup)
		}
	}
	data, err := encodeWithinLimit(job)
	if err != nil {
		return nil, err
	}
	if depth := nesting(data); depth > maxNesting {
		return nil, fmt.Errorf("job: a config or policy nests %d levels deep; the limit is %d", depth, maxNesting)
	}
	duplicate := new(api.Job)
	if err := json.Unmarshal(data, duplicate); err != nil {
		return nil, fmt.Errorf("job: cannot be read back from JSON: %w", err)
	}
	return duplicate, nil
}

func encodeWithinLimit(job *api.Job) ([]byte, error) {
	data, err := json.Marshal(job)
	if err != nil {
		return nil, fmt.Errorf("job: cannot be written as JSON: %w", err)
	}
	if len(data) > maxJobBytes {
		return nil, fmt.Errorf("job: takes %d bytes as JSON; the limit is %d", len(data), maxJobBytes)
	}
	return data, nil
}

// nesting returns the greatest depth of valid JSON.
func nesting(data []byte) int {
	depth, deepest, inString := 0, 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
		case c == '}' || c == ']':
			depth--
		}
	}
	return deepest
}
