#include "scope.h"

int main(void) { return scope(4) != 20; }
