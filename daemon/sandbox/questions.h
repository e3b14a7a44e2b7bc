/* A confined child has the profile, and only its parent can open files. So the parent asks. */
#pragma once

#include "daemon/sandbox/child.h"

/* Has the `struct child` write its answer to the stream. Returns 0 or -errno. */
int question_ask(void *child, unsigned question, FILE *stream);

/* Returns 0 or -errno. */
typedef int question_handler(void *context, unsigned question, FILE *stream);
/* In the child: answers until the parent has no more to ask. */
void questions_answer(const struct child_links *links, question_handler *handle, void *context);
