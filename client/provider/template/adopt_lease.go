package template

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"path"
	"regexp"
	"slices"
	"time"

	dep "github.com/hashicorp/consul-template/dependency"
)

// inherited is true of a dynamic secret that upstream read.
func (in input) inherited() bool { return in.Lease != nil && in.Lease.Inherited }

func (d *draft) hasLeases() bool {
	for _, in := range d.inputs {
		if in.Lease != nil {
			return true
		}
	}
	return false
}

// inheritLeases puts the secrets that are in upstream's file in the place of those that the draft read, which
// nobody gets. Upstream saves no lease, so these only tell how long such a secret lasts. None was made before issued.
func (s heir) inheritLeases(t *template, d *draft, disk files, issued time.Time) {
	// A key may be in one file and its certificate in another.
	files := d.onDisk(t, disk)
	for _, other := range s.templates {
		files = append(append(files, '\n'), new(draft).onDisk(other, disk)...)
	}
	for key, in := range d.inputs {
		if in.Lease == nil {
			continue
		}
		l := inheritedLease(s.sources[key].data, files, issued, t.Inherited.LastSeen)
		l.Owner = in.Lease.Owner
		d.inputs[key] = input{Query: in.Query, Digest: digest(inheritedDigest, key), Lease: &l}
		if !l.renewable() {
			s.alloc.Note(s.task, eventType, fmt.Sprintf("%s in %s is from before the takeover, and will be replaced at %s",
				key, t.name(), latest(l.Until, time.Now()).UTC().Format(time.RFC3339)))
		}
	}
}

// inheritedLease lasts for as long as a secret like this one, somewhere in files, is sure to be valid.
func inheritedLease(like any, files []byte, issued, lastSeen time.Time) lease {
	sample, _ := leaseOf(like)
	if sample.ID != "" {
		if id := regexp.MustCompile(regexp.QuoteMeta(path.Dir(sample.ID)) + `/\w+(\.\w+)?`).Find(files); id != nil {
			return lease{ID: string(id), Term: sample.Term, Inherited: true}
		}
	}
	if held := findCertificate(like, files); held != nil {
		return lease{Until: held.NotBefore.Add(usefulPart(held.NotAfter.Sub(held.NotBefore))), Inherited: true}
	}
	// While it ran, upstream let no secret get into the last twentieth of its term.
	useful := time.Until(sample.Until)
	return lease{Until: latest(issued.Add(useful), lastSeen.Add(useful/25)), Inherited: true}
}

// findCertificate returns the first to expire of those in files that have the subject of the secret's, or nil.
func findCertificate(secret any, files []byte) (found *x509.Certificate) {
	var text string
	switch secret := secret.(type) {
	case dep.PemEncoded:
		text = secret.Cert
	case *dep.Secret:
		text, _ = secret.Data["certificate"].(string)
	}
	for _, sample := range certificates([]byte(text)) {
		for _, held := range certificates(files) {
			if held.IsCA == sample.IsCA && held.Subject.String() == sample.Subject.String() && (found == nil || held.NotAfter.Before(found.NotAfter)) {
				found = held
			}
		}
	}
	return found
}

func certificates(text []byte) (all []*x509.Certificate) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			all = append(all, certificate)
		}
	}
	return all
}

// markLeftBehind keeps the files of one secret together. It finds those that still have upstream's
// although another has got a new one, and reports whether there are any.
func (s heir) markLeftBehind() (marked bool) {
	for _, t := range s.templates {
		for key, in := range t.Inputs {
			hasNew := func(other *template) bool { return !other.Kept && other.Inputs[key].Lease != nil }
			if in.inherited() && t.draft == nil && slices.ContainsFunc(s.templates, hasNew) {
				t.markDue()
				marked = true
			}
		}
	}
	return marked
}
