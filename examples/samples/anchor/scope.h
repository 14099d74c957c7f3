/* How much chain to let out in water of some depth. */
static inline int scope(int depth) { return 5 * depth; }
