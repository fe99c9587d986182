import { chromium } from 'playwright-core';
import { findProgram, lacks } from '../support/needs.ts';

const executablePath = findProgram('chromium') ?? findProgram('chromium-browser');

export const lacksChromium = () => lacks('Chromium', executablePath);

export const launch = () => chromium.launch({ executablePath });
