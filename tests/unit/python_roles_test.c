#include "runtimes/python/python.h"
#include "tests/unit/support/unit.h"

static const struct row {
	const char *symbol;
	enum frame_role role;
} rows[] = {
	{ "_PyEval_EvalFrameDefault.cold", ROLE_LOOP },
	{ "_PyEval_Vector", ROLE_PLUMBING },
	{ "_PyObject_VectorcallTstate.lto_priv.1", ROLE_PLUMBING },
	{ "PyObject_CallOneArg", ROLE_PLUMBING },
	{ "cfunction_vectorcall_FASTCALL_KEYWORDS", ROLE_PLUMBING },
	{ "run_mod", ROLE_PLUMBING },
	{ "_TAIL_CALL_LOAD_FAST", ROLE_PLUMBING },
	{ "_gen_throw", ROLE_THROWING },
	{ "_PyJIT_Entry", ROLE_GENERATED },
	/* These do work of their own. */
	{ "builtin_sorted", ROLE_NATIVE },
	{ "PyObject_CallFinalizer", ROLE_NATIVE },
	{ "PyEval_RestoreThread", ROLE_NATIVE },
	/* And these may be those of a program that links Python in. */
	{ "run_model", ROLE_NATIVE },
	{ "call_function_table", ROLE_NATIVE },
	{ "type_callback", ROLE_NATIVE },
	{ "gen_sender", ROLE_NATIVE },
};

static void check_row(void **state)
{
	const struct row *row = *state;

	assert_int_equal(python_runtime.role_of(row->symbol), row->role);
}

int main(void)
{
	return RUN_TABLE(rows, check_row);
}
