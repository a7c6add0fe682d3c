/* An add-on for Node.js: callBack(f) calls f from two C functions down. */
#include <stddef.h>

/* Node-API's handles are pointers, and its ABI is stable, so its headers are not needed. */
int napi_get_cb_info(void *env, void *info, size_t *count, void **arguments, void **self,
		     void **data);
int napi_call_function(void *env, void *self, void *function, size_t count, void **arguments,
		       void **result);
int napi_create_function(void *env, const char *name, size_t length, void *(*body)(void *, void *),
			 void *data, void **result);
int napi_set_named_property(void *env, void *object, const char *name, void *value);
void *napi_register_module_v1(void *env, void *exports);

static __attribute__((noipa)) void *add_on_inner(void *env, void *self, void *function)
{
	void *result = NULL;

	napi_call_function(env, self, function, 0, NULL, &result);
	return result;
}

static void *add_on_outer(void *env, void *info)
{
	void *function, *self;
	size_t count = 1;

	napi_get_cb_info(env, info, &count, &function, &self, NULL);
	return add_on_inner(env, self, function);
}

void *napi_register_module_v1(void *env, void *exports)
{
	void *function;

	napi_create_function(env, "callBack", -1, add_on_outer, NULL, &function);
	napi_set_named_property(env, exports, "callBack", function);
	return exports;
}
