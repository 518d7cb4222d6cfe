/* A library that has none of the functions that its name promises. */
int empty_library(void) {
    return 0;
}
