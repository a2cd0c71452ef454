package template

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"

	dep "github.com/hashicorp/consul-template/dependency"
	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
)

// value is what a template function returns, in a form that can go to a worker
// and be digested. The zero value is nil.
type value struct {
	Type string
	Data []byte
}

// binaryPair keeps a value that is not UTF-8 safe from JSON.
type binaryPair struct {
	Pair  *dep.KeyPair
	Value []byte
}

func encode(v any) (value, error) {
	plain := v
	switch v := v.(type) {
	case nil:
		return value{}, nil
	case string:
		return value{"string", []byte(v)}, nil
	case []*dep.KeyPair:
		pairs := make([]binaryPair, len(v))
		for i, pair := range v {
			pairs[i] = binaryPair{pair, []byte(pair.Value)}
		}
		plain = pairs
	case *dep.NomadVarItems:
		plain = variableOf(v)
	}
	data, err := json.Marshal(plain)
	return value{reflect.TypeOf(v).String(), data}, err
}

func variableOf(items *dep.NomadVarItems) *api.Variable {
	if items == nil {
		return nil
	}
	variable := &api.Variable{Items: api.VariableItems{}}
	if meta := items.Metadata(); meta != nil {
		variable.Namespace, variable.Path = meta.Namespace, meta.Path
		variable.CreateIndex, variable.ModifyIndex = meta.CreateIndex, meta.ModifyIndex
		variable.CreateTime, variable.ModifyTime = int64(meta.CreateTime), int64(meta.ModifyTime)
	}
	for key, item := range *items {
		variable.Items[key] = item.Value
	}
	return variable
}

func (v value) decode() (any, error) {
	switch v.Type {
	case "":
		return nil, nil
	case "string":
		return string(v.Data), nil
	case reflect.TypeFor[[]*dep.KeyPair]().String():
		var sent []binaryPair
		err := v.unmarshal(&sent)
		pairs := make([]*dep.KeyPair, len(sent))
		for i, one := range sent {
			pairs[i], one.Pair.Value = one.Pair, string(one.Value)
		}
		return pairs, err
	case reflect.TypeFor[*dep.NomadVarItems]().String():
		var variable *api.Variable
		if err := v.unmarshal(&variable); err != nil || variable == nil {
			return (*dep.NomadVarItems)(nil), err
		}
		return &dep.NewNomadVariable(variable).Items, nil
	}
	for _, example := range []any{
		false, []string{}, &dep.Secret{}, dep.PemEncoded{},
		&dep.CatalogNode{}, []*dep.Node{}, []*dep.HealthService{}, []*dep.CatalogSnippet{},
		[]*dep.Partition{}, []*dep.Peering{}, []dep.ExportedService{}, []*consul.CARoot{}, &consul.LeafCert{},
		[]*dep.NomadService{}, []*dep.NomadServicesSnippet{}, []*dep.NomadVarMeta{},
	} {
		if kind := reflect.TypeOf(example); kind.String() == v.Type {
			target := reflect.New(kind)
			err := v.unmarshal(target.Interface())
			return target.Elem().Interface(), err
		}
	}
	return nil, fmt.Errorf("a value of type %s cannot be used in a template", v.Type)
}

func (v value) unmarshal(target any) error {
	decoder := json.NewDecoder(bytes.NewReader(v.Data))
	decoder.UseNumber() // as Vault's client does
	return decoder.Decode(target)
}

// digest identifies data in saved records without revealing it.
func digest[T string | []byte](parts ...T) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
