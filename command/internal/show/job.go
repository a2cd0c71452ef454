package show

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
)

// NextLaunch tells when a periodic job runs next, or nothing if it will not.
func NextLaunch(job *api.Job) string {
	if !job.IsPeriodic() || job.IsParameterized() {
		return ""
	}
	periodic := *job.Periodic
	periodic.SpecType = cmp.Or(periodic.SpecType, new(api.PeriodicSpecCron))
	periodic.Canonicalize()
	zone, err := periodic.GetLocation()
	if err != nil || !*periodic.Enabled {
		return ""
	}
	now := time.Now().In(zone)
	next, err := periodic.Next(now)
	if err != nil || next.IsZero() {
		return ""
	}
	return fmt.Sprintf("%s (%s from now)", next.Format(time.RFC3339), next.Sub(now.Truncate(time.Second)))
}

// PrintJobWarnings prints the warnings of a server's reply, if it has any.
func PrintJobWarnings(c *cli.Call, warnings string) {
	if warnings != "" {
		c.Println(c.Paint(cli.Yellow, "Job Warnings:\n"+strings.TrimSpace(warnings)) + "\n")
	}
}
