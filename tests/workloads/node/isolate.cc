// An add-on whose run(source) runs a script in an isolate of its own, on the caller's stack.
#include <node.h>

static void run(const v8::FunctionCallbackInfo<v8::Value> &call)
{
	static v8::Isolate *const isolate = node::NewIsolate(
		node::CreateArrayBufferAllocator(), node::GetCurrentEventLoop(call.GetIsolate()),
		node::GetMultiIsolatePlatform(
			node::GetCurrentEnvironment(call.GetIsolate()->GetCurrentContext())));
	const v8::String::Utf8Value source(call.GetIsolate(), call[0]);
	const v8::Isolate::Scope entered(isolate);
	const v8::HandleScope handles(isolate);
	static const v8::Eternal<v8::Context> kept(isolate, v8::Context::New(isolate));
	const v8::Local<v8::Context> context = kept.Get(isolate);
	const v8::Context::Scope inside(context);

	v8::Script::Compile(context, v8::String::NewFromUtf8(isolate, *source).ToLocalChecked())
		.ToLocalChecked()
		->Run(context)
		.ToLocalChecked();
}

NODE_MODULE_INIT()
{
	NODE_SET_METHOD(exports, "run", run);
}
