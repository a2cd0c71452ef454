package program

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/drover/drover/client/keeper"
)

// Users finds the users of tasks, and refuses the IDs that the agent denies.
type Users struct{ deniedUIDs, deniedGIDs idRanges }

// NewUsers takes lists such as "0,10-15".
func NewUsers(deniedUIDs, deniedGIDs string) (users Users, err error) {
	if users.deniedUIDs, err = parseIDRanges(deniedUIDs); err != nil {
		return users, fmt.Errorf("denied_host_uids: %w", err)
	}
	if users.deniedGIDs, err = parseIDRanges(deniedGIDs); err != nil {
		return users, fmt.Errorf("denied_host_gids: %w", err)
	}
	return users, nil
}

// Find returns who the task runs as, or nil if it simply stays the agent's user.
func (d Users) Find(ctx context.Context, name string) (*keeper.User, error) {
	self, err := currentUser()
	if err != nil {
		return nil, err
	}
	if name == "" {
		return nil, d.permit(self)
	}
	named, err := lookUpUser(ctx, name)
	switch {
	case err != nil:
		return nil, fmt.Errorf("failed to identify user %q: %w", name, err)
	case self.UID == 0:
		return named, d.permit(named)
	case self.UID == named.UID:
		return nil, d.permit(self)
	default:
		return nil, fmt.Errorf("running a task as user %q needs an agent that runs as root", name)
	}
}

func (d Users) permit(u *keeper.User) error {
	if d.deniedUIDs.contain(u.UID) {
		return fmt.Errorf("running as uid %d is disallowed", u.UID)
	}
	for _, gid := range append([]uint32{u.GID}, u.Groups...) {
		if d.deniedGIDs.contain(gid) {
			return fmt.Errorf("running as gid %d is disallowed", gid)
		}
	}
	return nil
}

func currentUser() (*keeper.User, error) {
	groups, err := os.Getgroups()
	self := &keeper.User{UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())}
	for _, gid := range groups {
		self.Groups = append(self.Groups, uint32(gid))
	}
	return self, err
}

func lookUpUser(ctx context.Context, name string) (*keeper.User, error) {
	account, err := user.Lookup(name)
	if _, unknown := errors.AsType[user.UnknownUserError](err); unknown {
		if ids := askNameService(ctx, name); ids != nil {
			return userFromIDs(ids)
		}
	}
	if err != nil {
		return nil, err
	}
	groups, err := account.GroupIds()
	if err != nil {
		return nil, err
	}
	return userFromIDs(append([]string{account.Uid, account.Gid}, groups...))
}

// DescribeUser corrects the variables that describe the agent's user, unless the job set them.
func DescribeUser(ctx context.Context, env map[string]string, name string) {
	own := map[string]string{"USER": name, "LOGNAME": name, "HOME": "/"}
	if account, err := user.Lookup(name); err == nil {
		own["HOME"] = account.HomeDir
	} else if fields := passwdEntry(ctx, name); fields != nil {
		own["HOME"] = fields[5]
	}
	for variable, value := range own {
		if env[variable] == "" || env[variable] == os.Getenv(variable) {
			env[variable] = value
		}
	}
}

// passwdEntry returns the fields of a user's line, or nil.
func passwdEntry(ctx context.Context, name string) []string {
	entry, err := exec.CommandContext(ctx, "getent", "passwd", "--", name).Output()
	fields := strings.Split(string(entry), ":")
	// getent also answers to a uid, which is not a name.
	if err != nil || len(fields) < 6 || !strings.EqualFold(fields[0], name) {
		return nil
	}
	return fields
}

// askNameService finds the users of LDAP and the like, which a static binary
// cannot see by itself. It returns the uid, the gid and the groups, or nil.
func askNameService(ctx context.Context, name string) []string {
	fields := passwdEntry(ctx, name)
	if fields == nil {
		return nil
	}
	groups, err := exec.CommandContext(ctx, "id", "-G", "--", name).Output()
	if err != nil {
		return nil
	}
	return slices.Concat(fields[2:4], strings.Fields(string(groups)))
}

func userFromIDs(texts []string) (*keeper.User, error) {
	ids := make([]uint32, len(texts))
	for i, text := range texts {
		var err error
		if ids[i], err = parseID(text); err != nil {
			return nil, err
		}
	}
	return &keeper.User{UID: ids[0], GID: ids[1], Groups: ids[2:]}, nil
}

func parseID(text string) (uint32, error) {
	id, err := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
	return uint32(id), err
}

type idRange struct{ first, last uint32 }

type idRanges []idRange

func parseIDRanges(text string) (idRanges, error) {
	var ranges idRanges
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := parseID(from)
		last, lastErr := parseID(to)
		if firstErr != nil || lastErr != nil || first > last {
			return nil, fmt.Errorf("%q is neither an ID nor a rising range such as 10-15", item)
		}
		ranges = append(ranges, idRange{first, last})
	}
	return ranges, nil
}

func (r idRanges) contain(id uint32) bool {
	return slices.ContainsFunc(r, func(span idRange) bool { return span.first <= id && id <= span.last })
}
