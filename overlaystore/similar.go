package overlaystore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// didYouMean returns a sentence, with a space after it, that offers the known name nearest to a
// mistyped one; "" if none is near.
func didYouMean(typed string, known []string) string {
	const tooFar = 3
	nearest, least := "", tooFar
	for _, name := range slices.Sorted(slices.Values(known)) {
		a, b := strings.ToLower(typed), strings.ToLower(name)
		distance := tooFar
		if len(a) <= 4*tooFar+len(b) {
			distance = levenshtein.ComputeDistance(a, b)
		}
		if a != "" && strings.HasPrefix(b, a) {
			distance = min(distance, tooFar-1)
		}
		// Any two short names are only a few letters apart.
		if name != typed && distance < least && distance < len([]rune(b)) {
			nearest, least = name, distance
		}
	}
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf("Did you mean %q? ", nearest)
}
