(* Works on OCaml's own stack, and then in a fiber. Sys.time is a call to C. *)
let[@inline never] burn limit =
  let x = ref 1 in
  while Sys.time () < limit do
    for i = 1 to 3000 do x := (!x * 31) + i done
  done;
  !x

let[@inline never] plain () = burn 0.3 + 1
let[@inline never] in_fiber () = burn 0.6 + 2
let[@inline never] handle () = Effect.Deep.try_with in_fiber () { effc = (fun _ -> None) } + 3
let () = ignore (Sys.opaque_identity (plain ())); ignore (Sys.opaque_identity (handle ()))
