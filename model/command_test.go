package model

import (
	"reflect"
	"testing"
	"time"

	"github.com/shoenig/test/must"
)

func TestEveryCommandSurvivesEncoding(t *testing.T) {
	stamp := Stamp{Time: time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), Seed: "seed"}
	for number, kind := range commandKinds {
		commandType := kind.Type
		entry, err := EncodeCommand(stamp, reflect.New(commandType).Interface().(Command))
		must.NoError(t, err)
		must.Eq(t, []byte{commandFormat, number}, entry[:2])

		decodedStamp, decoded, err := DecodeCommand(entry)
		must.NoError(t, err)
		must.Eq(t, stamp, decodedStamp)
		must.True(t, reflect.TypeOf(decoded).Elem() == commandType)
	}
}

func TestUnreadableEntriesSayWhy(t *testing.T) {
	for want, entry := range map[string]string{
		"not in command format 1":     "\x02\x01{}",
		"command kind 200 is unknown": "\x01\xc8{}",
		"decoding StopJob":            "\x01\x02{",
		`unknown field "Later"`:       "\x01\x02" + `{"Body":{"Job":{"Later":1}}}`,
	} {
		_, _, err := DecodeCommand([]byte(entry))
		must.ErrorContains(t, err, want)
	}
}
