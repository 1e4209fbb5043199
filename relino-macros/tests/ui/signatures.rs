use relino::{Context, job, step};

type Done = anyhow::Result<()>;
struct Connection;

#[job]
struct Mailer;

impl Mailer {
    #[job]
    async fn method(&self, #[state] signature: &String) -> Done { Ok(()) }
}

#[job]
async fn generic<T: ToString>(value: T) -> Done { Ok(()) }

#[step]
async fn hidden_generic(ctx: &Context, value: impl ToString) -> Done { Ok(()) }

#[job]
const unsafe extern "Rust" fn qualified() -> Done { Ok(()) }

#[job]
#[step]
async fn both(ctx: &Context) -> Done { Ok(()) }

#[job]
async fn borrowed(name: &str, tags: Vec<&'static str>) -> Done { Ok(()) }

#[job]
async fn patterns((x, y): (u8, u8), _: u8) -> Done { Ok(()) }

#[job]
async fn same_stored_name(id: u8, _id: u8) -> Done { Ok(()) }

#[job]
async fn conditional(#[cfg(all())] id: u8) -> Done { Ok(()) }

#[job]
async fn late_context(id: u8, ctx: &Context) -> Done { Ok(()) }

#[job]
async fn owned_context(ctx: Context) -> Done { Ok(()) }

#[step]
async fn no_context(name: &str) -> Done { Ok(()) }

#[job]
async fn unshared_state(#[state] owned: Mailer, #[state] unique: &mut Mailer) -> Done { Ok(()) }

#[job]
async fn bad_markers(#[state(name)] a: &Mailer, #[state] #[tx] b: &Mailer) -> Done { Ok(()) }

#[job]
async fn shared_transaction(#[tx] tx: &Connection) -> Done { Ok(()) }

#[job]
async fn two_transactions(#[tx] a: &mut Connection, #[tx] b: &mut Connection) -> Done { Ok(()) }

#[job]
fn blocking_transaction(#[tx] tx: &mut Connection) -> Done { Ok(()) }

#[step]
fn blocking_borrows(ctx: &Context, log: &mut String, words: &[&str]) -> Done { Ok(()) }

#[job]
async fn no_return_type() {}

#[job]
async fn no_result() -> Option<u8> { None }

#[step]
async fn borrowed_output(ctx: &Context) -> anyhow::Result<&str> { Ok("") }

#[job]
async fn opaque_output() -> anyhow::Result<impl ToString> { Ok(1) }

// Callers add no errors of their own.
async fn callers(ctx: &Context) -> Done {
    let _ = (generic(1), borrowed("", vec![]), patterns((1, 2), 3), no_return_type(), no_result());
    hidden_generic(ctx, 1).await?;
    no_context("").await?;
    Mailer.method(&String::new()).await
}

fn main() {
    let _ = callers;
}
