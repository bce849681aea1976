package server

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"stagefs/control"
)

// tool is a method as a model sees it. See asTool.
type tool struct{ name, params, description string }

// describeTools describes those of the named methods that are offered to models.
func (s *Server) describeTools(names []string) (tools []control.Tool, err error) {
	for _, name := range names {
		m := s.methods[name]
		if m.tool == nil {
			continue
		}
		schema, err := m.toolSchema()
		if err != nil {
			return nil, err
		}
		tools = append(tools, control.Tool{
			Name: m.tool.name, Method: name, Description: m.tool.description, InputSchema: schema, ReadOnly: m.changesNothing,
			Destructive: !m.changesNothing && !m.onlyAdds,
		})
	}
	return tools, nil
}

// toolSchema has only the tool's listed parameters, and refuses any other.
func (m method) toolSchema() (json.RawMessage, error) {
	schema, err := m.schema(nil)
	if err != nil {
		return nil, err
	}
	all := schema.Properties
	schema.Properties, schema.PropertyOrder, schema.Required = map[string]*jsonschema.Schema{}, nil, nil
	for param := range strings.FieldsSeq(m.tool.params) {
		name, required := strings.CutSuffix(param, "!")
		property := all[name]
		if property == nil {
			return nil, fmt.Errorf("the tool %s lists %s, which is no parameter of %s", m.tool.name, name, m.name)
		}
		// Go's pointers and slices come as ["null", TYPE], which some models' APIs refuse.
		if len(property.Types) == 2 {
			property.Type, property.Types = property.Types[1], nil
		}
		schema.Properties[name], schema.PropertyOrder = property, append(schema.PropertyOrder, name)
		if required {
			schema.Required = append(schema.Required, name)
		}
	}
	return json.Marshal(schema)
}
