//! Snapshots of the generated code. The `relino` package tests the diagnostics and runs the glue.

use proc_macro2::TokenStream;
use quote::quote;

use crate::expand;

fn pretty(tokens: TokenStream) -> String {
    prettyplease::unparse(&syn::parse2(tokens).expect("the expansion is Rust"))
}

#[test]
fn plain_job() {
    let item = quote! {
        async fn ping() -> anyhow::Result<()> { Ok(()) }
    };
    insta::assert_snapshot!(pretty(expand::job(quote!(), item)));
}

#[test]
fn job_with_every_option() {
    let options = quote! {
        name = "shop.checkout", aliases = ["buy"], version = 2, queue = "orders", priority = -5,
        key = order.id, key_ttl = "30d", retries = 5, backoff = "exponential(250ms, 1m)",
        timeout = "10m", reentrant, keep = "0s",
        on_error = decide, on_success = thank, on_failure = alerts::page,
    };
    let item = quote! {
        /// Takes the money.
        ///
        /// Then ships.
        #[tracing::instrument(skip_all)]
        #[deprecated]
        pub async fn checkout(
            ctx: &Context,
            #[state] stock: &Stock,
            #[tx] tx: &mut PgConnection,
            mut order: Order,
            _type: Option<Kind>,
        ) -> Result<Receipt, ShopError> { body() }
    };
    insta::assert_snapshot!(pretty(expand::job(options, item)));
}

#[test]
fn blocking_cron_job() {
    let options = quote! {
        cron = "0 3 * * mon", timezone = "Asia/Shanghai", misfire = "skip", reentrant,
        description = "Weekly figures"
    };
    let item = quote! {
        /// Not the description.
        fn report(#[state] _: &dyn Mailer) -> Outcome { body() }
    };
    insta::assert_snapshot!(pretty(expand::job(options, item)));
}

#[test]
fn overlap_follows_reentrant_unless_given_or_impossible() {
    for (options, overlap) in [
        (quote!(every = "1m"), false),
        (quote!(every = "1m", reentrant), true),
        (quote!(every = "1m", overlap), true),
        (quote!(every = "1m", reentrant, overlap = false), false),
        (quote!(fixed_delay = "1m", reentrant), false),
    ] {
        let code = pretty(expand::job(options.clone(), quote! { fn tick() -> Outcome {} }));
        assert!(code.contains(&format!("overlap: {overlap},")), "{options}: {code}");
    }
}

#[test]
fn step_with_every_option() {
    let options = quote! {
        name = "stock.reserve", aliases = ["hold"], key = order.id, retries = 3,
        backoff = "linear(2s)", timeout = "30s", at_most_once, undo = release
    };
    let item = quote! {
        pub(crate) async fn reserve(
            ctx: &Context,
            #[state] stock: &Stock,
            order: &Order,
            notes: &mut Vec<&str>,
            label: Cow<'_, str>,
        ) -> anyhow::Result<Hold> { body() }
    };
    insta::assert_snapshot!(pretty(expand::step(options, item)));
}

#[test]
fn transactional_step() {
    let item = quote! {
        async fn debit(_: &Context, #[tx] db: &mut PgConnection, cents: i64) -> sqlx::Result<()> {
            body()
        }
    };
    insta::assert_snapshot!(pretty(expand::step(quote!(), item)));
}

#[test]
fn blocking_step() {
    let item = quote! {
        fn resize(ctx: &Context, image: &[u8], (w, h): (u32, u32)) -> io::Result<Vec<u8>> { body() }
    };
    insta::assert_snapshot!(pretty(expand::step(quote!(backoff = "2s", retries = 1), item)));
}

#[test]
fn stand_in_for_a_refused_job() {
    let item = quote! {
        async fn greet(#[state] mailer: &Mailer, name: String) -> anyhow::Result<u32> { body() }
    };
    insta::assert_snapshot!(pretty(expand::job(quote!(timeout = "5M"), item)));
}
