package ledger

import (
	"encoding/json"

	"github.com/invopop/jsonschema"
)

// Schema returns the JSON Schema of one line of a ledger, generated from the event types. It
// allows further kinds and fields, which later versions may add.
func Schema() json.RawMessage {
	type object = map[string]any
	var byKind []object
	reflector := jsonschema.Reflector{Anonymous: true, DoNotReference: true, AllowAdditionalProperties: true}
	for _, create := range payloads {
		payload := reflector.Reflect(create())
		payload.Version = ""
		byKind = append(byKind, object{
			"if":   object{"properties": object{"kind": object{"const": create().Kind()}}},
			"then": object{"properties": object{"payload": payload}},
		})
	}
	// Schemas and maps of them always encode.
	encoded, _ := json.Marshal(object{
		"$schema":  "https://json-schema.org/draft/2020-12/schema",
		"title":    "A line of a SAG ledger",
		"type":     "object",
		"required": []string{"sequence", "timestamp", "kind", "previous", "payload"},
		"properties": object{
			"sequence":  object{"type": "integer", "minimum": 1},
			"timestamp": object{"type": "string", "format": "date-time"},
			"kind":      object{"type": "string"},
			"part":      object{"type": "string"},
			"previous":  object{"type": "string", "pattern": "^[0-9a-f]{64}$"},
			"payload":   object{"type": "object"},
		},
		"allOf": byKind,
	})
	return encoded
}
