/* cairn stack: every thread's stack, from a live process or a core dump. */
#pragma once

int stack_main(int argc, char **argv);
