import { createHash } from 'node:crypto';
import type { PageData } from '../page/page-data.ts';
import { pageScript } from './page-script.ts';
import { STYLES } from './styles.ts';

const hash = (text: string): string =>
  `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

/** All that comes from a run is in the data block. The script shows it as text, never as markup. */
export function renderPage(data: PageData): string {
  const script = pageScript();
  const policy = [
    "default-src 'none'",
    `script-src ${hash(script)}`,
    `style-src ${hash(STYLES)}`,
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ];
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join('; ')}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Volley trace</title>
<style>${STYLES}</style>
</head>
<body>
<noscript>This trace needs JavaScript. It loads nothing from the network.</noscript>
<script type="application/json" id="data">${JSON.stringify(data).replaceAll('<', '\\u003c')}</script>
<script type="module">${script}</script>
</body>
</html>
`;
}
