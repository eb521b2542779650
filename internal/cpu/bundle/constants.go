package bundle

import (
	"go/ast"
	"go/token"
	"regexp"
	"strconv"
	"strings"
)

var iotaWord = regexp.MustCompile(`\biota\b`)

// withSingleConstants returns the source with a declaration for each line of a group of constants,
// so that only the constants in use are copied:
//
//	const (
//		Sum Fold = iota     becomes    const Sum Fold = 0
//		Max                            const Max Fold = 1
//	)
func (s *source) withSingleConstants() []byte {
	var text strings.Builder
	copied := s.file.FileStart
	for _, decl := range s.file.Decls {
		group, isGeneral := decl.(*ast.GenDecl)
		if !isGeneral || group.Tok != token.CONST || !group.Lparen.IsValid() {
			continue
		}
		// The blank line parts the group's comment from its first constant.
		text.WriteString(s.between(copied, group.Pos()) + "\n")
		copied = group.End()
		definition := ""
		for i, spec := range group.Specs {
			line := spec.(*ast.ValueSpec)
			namesEnd := line.Names[len(line.Names)-1].End()
			if line.Values != nil {
				definition = s.between(namesEnd, line.End())
			}
			value := iotaWord.ReplaceAllString(definition, strconv.Itoa(i))
			text.WriteString("const " + s.between(line.Pos(), namesEnd) + value + "\n")
		}
	}
	return []byte(text.String() + s.between(copied, s.file.FileEnd))
}
