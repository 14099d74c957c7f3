package git

import (
	"context"
	"strconv"
)

// Depth counts the commit and its ancestors, so it is greater than that of any of them, whatever their dates.
func (s *Source) Depth(ctx context.Context) (int, error) {
	top := s.trees[0]
	out, err := top.output(ctx, "rev-list", "--count", top.commit)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(out)
}
