package upstream

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

const (
	vaultIdentity = "vault_default"
	// vaultTokenFile is there even with disable_file.
	vaultTokenFile = "private/vault_token"
	// serviceIdentity starts the names of the identities of services.
	serviceIdentity = "consul-service_"
)

type storedIdentity struct {
	IdentityName, JWT                                  string
	WorkloadIdentifier, InterpolatedWorkloadIdentifier string
	// WorkloadType is 0 for a task, and 1 for a service.
	WorkloadType        int
	AllocID, Expiration dropped
}

type storedConsulToken struct {
	TokenID string
	// ACLToken is Consul's answer to the login, as base64 of JSON.
	ACLToken string
	Cluster  dropped
}

func readCredentials(a *clientAlloc, alloc *handover.Alloc) error {
	found := &alloc.Credentials
	found.VaultTokenFile = vaultTokenFile
	// The rest of this record is read elsewhere.
	assigned, _ := decodeNested[struct {
		Alloc struct{ SignedIdentities map[string]string }
	}](&a.decoder, a.bucket.get("alloc"))
	for _, task := range slices.Sorted(maps.Keys(assigned.Alloc.SignedIdentities)) {
		found.Identities = append(found.Identities, handover.Identity{Task: task, Name: model.DefaultIdentity, Token: assigned.Alloc.SignedIdentities[task]})
	}
	identities, err := decodeKey[struct{ Identities []storedIdentity }](&a.decoder, a.bucket, "alloc_identities")
	if err != nil {
		return err
	}
	for _, stored := range value(identities).Identities {
		identity := handover.Identity{Task: stored.WorkloadIdentifier, Name: stored.IdentityName, Token: stored.JWT}
		if stored.WorkloadType != 0 {
			identity.Task, identity.Service = "", cmp.Or(stored.InterpolatedWorkloadIdentifier, stored.WorkloadIdentifier)
		}
		found.Identities = append(found.Identities, identity)
	}
	return readConsulTokens(a, found)
}

func readConsulTokens(a *clientAlloc, found *handover.Credentials) error {
	logins, err := decodeKey[struct{ Tokens []storedConsulToken }](&a.decoder, a.bucket, "alloc_consul_acl_token_identities")
	if err != nil {
		return err
	}
	found.ConsulServices, found.ConsulTasks = map[string]handover.ConsulToken{}, map[string]handover.ConsulToken{}
	expiry := map[string]time.Time{}
	for _, stored := range value(logins).Tokens {
		token, err := parseConsulToken(stored.ACLToken)
		if err != nil {
			return fmt.Errorf("%s: %w", named("Consul token", stored.TokenID), err)
		}
		if expiry[token.Secret] = token.Expires; strings.HasPrefix(stored.TokenID, serviceIdentity) {
			found.ConsulServices[stored.TokenID] = token
		}
	}
	// Every release has these.
	for name, task := range a.tasks {
		if secret := task.local.Hooks["consul_task"].Env["CONSUL_TOKEN"]; secret != "" {
			found.ConsulTasks[name] = handover.ConsulToken{Secret: secret, Expires: expiry[secret]}
		}
	}
	return nil
}

func parseConsulToken(encoded string) (handover.ConsulToken, error) {
	var login struct {
		SecretID       string
		ExpirationTime time.Time
	}
	text, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || json.Unmarshal(text, &login) != nil || login.SecretID == "" {
		return handover.ConsulToken{}, errors.New("it cannot be read")
	}
	return handover.ConsulToken{Secret: login.SecretID, Expires: login.ExpirationTime}, nil
}

// readLastSeen relies on the client writing its database every minute, and as it exits.
func readLastSeen(c *clientState, node *handover.Node) error {
	var lastSeen time.Time
	if info, err := os.Stat(filepath.Join(c.dir, ClientFile)); err == nil {
		lastSeen = info.ModTime()
	}
	for _, alloc := range node.Allocs {
		alloc.LastSeen = lastSeen
	}
	return nil
}

// LegacyVault names the tasks whose Vault tokens come from the servers' own, as releases before 1.10 allow.
// They cannot be taken over: Drover neither renews that token, with which theirs end, nor issues new ones.
func LegacyVault(view *state.View) (problems []string) {
	check := func(job *model.Job) {
		for _, group := range job.Spec.TaskGroups {
			for _, task := range group.Tasks {
				if task.Vault != nil && !slices.ContainsFunc(task.Identities, func(id *api.WorkloadIdentity) bool { return id.Name == vaultIdentity }) {
					problems = append(problems, named("task", task.Name)+namedIn(" of job", job.Namespace, job.ID)+
						": its Vault token comes from the servers' token, not from a workload identity; "+
						"give the servers' vault block a default_identity, and run the job again on upstream")
				}
			}
		}
	}
	for job := range view.JobsByPrefix(api.AllNamespacesNamespace, "") {
		if !job.Stop && value(job.Spec.Status) != model.JobDead {
			check(job)
		}
		for _, alloc := range view.AllocsByJob(job.JobKey) {
			if alloc.Wanted() && alloc.MayRun() && alloc.Job.JobModifyIndex != job.JobModifyIndex {
				check(alloc.Job)
			}
		}
	}
	slices.Sort(problems)
	return slices.Compact(problems)
}
